#include <stdint.h>

/* x to the power of exp, modulo 2**32. */
uint32_t power(uint32_t x, uint32_t exp) {
  uint32_t result = 1;
  for (; exp; exp >>= 1, x *= x)
    if (exp & 1) result *= x;
  return result;
}

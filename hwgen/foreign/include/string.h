#pragma once
// memcpy and memset are built in.
#include "stddef.h"

static inline int memcmp(const void *a, const void *b, size_t n) {
  for (size_t i = 0; i < n; i++)
    if (int d = ((const unsigned char *)a)[i] - ((const unsigned char *)b)[i]) return d;
  return 0;
}

static inline void *memmove(void *to, const void *from, size_t n) {
  for (size_t i = 0; i < n; i++) {
    size_t at = to < from ? i : n - 1 - i;
    ((char *)to)[at] = ((const char *)from)[at];
  }
  return to;
}

// Sorts, multiplies, divides and hashes numbers that grow from a seed, again and again.
#include <stdint.h>

#define PORT (*(volatile uint32_t *)0x10000000)  // reads the seed, and takes each result
#define COUNT 24

static uint32_t numbers[COUNT];
static uint8_t bytes[COUNT];

__attribute__((noinline)) static void sort(uint32_t *items, int count) {
    for (int i = 1; i < count; i++) {
        uint32_t item = items[i];
        int j = i;
        for (; j > 0 && items[j - 1] > item; j--) items[j] = items[j - 1];
        items[j] = item;
    }
}

__attribute__((noinline)) static uint32_t crc(const uint8_t *data, int count) {
    uint32_t value = ~0u;
    for (int i = 0; i < count; i++) {
        value ^= data[i];
        for (int bit = 0; bit < 8; bit++) value = value >> 1 ^ (value & 1 ? 0xEDB88320 : 0);
    }
    return ~value;
}

void run(void) {
    for (uint32_t state = PORT;;) {
        for (int i = 0; i < COUNT; i++) numbers[i] = state = state * 1664525 + 1013904223;
        sort(numbers, COUNT);
        for (int i = 0; i < COUNT; i++) bytes[i] = numbers[i] / (i + 3) + numbers[i] % 251;
        PORT = state = crc(bytes, COUNT);
    }
}

__attribute__((naked, section(".start"))) void _start(void) {
    __asm__("li sp, 0x80001000\nj run");
}

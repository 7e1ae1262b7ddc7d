#pragma once
// What GCC and Clang offer with no header, and the keywords that only C has.
#define __builtin_popcount(x) __popc(x)
#define __builtin_popcountl(x) __popcll(x)
#define __builtin_popcountll(x) __popcll(x)
#define __builtin_parity(x) (__popc(x) & 1)
#define __builtin_parityl(x) (__popcll(x) & 1)
#define __builtin_parityll(x) (__popcll(x) & 1)
#define __builtin_clz(x) __clz(x)
#define __builtin_clzl(x) __clzll(x)
#define __builtin_clzll(x) __clzll(x)
#define __builtin_ctz(x) __clz(__brev(x))
#define __builtin_ctzl(x) __clzll(__brevll(x))
#define __builtin_ctzll(x) __clzll(__brevll(x))
#define __builtin_ffs(x) __ffs(x)
#define __builtin_ffsll(x) __ffsll(x)
#define __builtin_bswap16(x) ((unsigned short)__byte_perm((x), 0, 0x4401))
#define __builtin_bswap32(x) __byte_perm((x), 0, 0x0123)
#define __builtin_bswap64(x) hwgen_bswap64(x)
#define __builtin_memcpy memcpy
#define __builtin_memset memset
#define HWGEN_INFINITY __int_as_float(0x7f800000)
#define HWGEN_NAN __int_as_float(0x7fc00000)

static inline unsigned long hwgen_bswap64(unsigned long x) {
  return (unsigned long)__builtin_bswap32(x) << 32 | __builtin_bswap32(x >> 32);
}

// NVRTC has no 16-bit floats. These hold the bits, and compute as float does.
#include "halves.h"

// NVRTC would take long double for double in silence. `long` before a typedef is an error.
#ifdef HWGEN_NO_LONG_DOUBLE
typedef double hwgen_double;
#define double hwgen_double
#endif

#ifdef HWGEN_C
#define restrict __restrict__
#define register
#define _Bool bool
#define _Static_assert static_assert
#define _Alignas alignas
#define _Alignof alignof
#endif

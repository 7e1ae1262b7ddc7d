// The questions that glue asks about a C type. prelude.hpp has the same for C++.
// Each argument is a typedef's name.
#pragma GCC system_header

#ifdef __FLT16_MAX__
typedef _Float16 hwgen_Float16;
#else
typedef struct hwgen_no_Float16 hwgen_Float16;
#endif
#if defined(__BFLT16_MAX__) || __clang_major__ >= 17
typedef __bf16 hwgen__bf16;
#else
typedef struct hwgen_no_bf16 hwgen__bf16;
#endif

struct hwgen_nothing;

#define HWGEN_ASSERT _Static_assert
#define HWGEN_BOOL _Bool
#define HWGEN_TYPE_OF __typeof__
#define HWGEN_SAME(A, B) __builtin_types_compatible_p(A, B)
// An enumeration is the same as its integer type already.
#define HWGEN_IS_ENUM(T) 0
#define HWGEN_IS_CONST(T) HWGEN_SAME(T *, const T *)
#define HWGEN_IS_RECORD(T) (__builtin_classify_type(*(T *)0) == 12)
// After a comma, an array becomes a pointer.
#define HWGEN_IS_ARRAY(T) (!HWGEN_SAME(T, __typeof__(((void)0, *(T *)0))))
#define HWGEN_IS_INDIRECT(T) (__builtin_classify_type(*(T *)0) == 5)
#define HWGEN_IS_POINTER(T) (HWGEN_IS_INDIRECT(T) && !HWGEN_IS_ARRAY(T))

#define HWGEN_WITHIN(condition, T) __typeof__(*__builtin_choose_expr(condition, *(T *)0, (T *)0))
// What a pointer points to, or an array's element. Any other type stays as it is.
#define HWGEN_TARGET(T) HWGEN_WITHIN(HWGEN_IS_POINTER(T), T)
#define HWGEN_ELEMENT(T) HWGEN_WITHIN(HWGEN_IS_ARRAY(T), T)
#define HWGEN_MEMBER(T, name) __typeof__(((T *)0)->name)

// A complex number, as the struct that has its layout. Any other type stays as it is.
typedef struct { float re, im; } hwgen_float_parts;
typedef struct { double re, im; } hwgen_double_parts;
#define HWGEN_PARTS(T) __typeof__(*_Generic((T *)0, \
  float _Complex *: (hwgen_float_parts *)0, const float _Complex *: (const hwgen_float_parts *)0, \
  double _Complex *: (hwgen_double_parts *)0, const double _Complex *: (const hwgen_double_parts *)0, \
  default: (T *)0))

// Whether a struct has fewer members than there are initialisers. If so, the last of them starts
// a second element of this array. Nothing else counts members without a warning.
#define HWGEN_HAS_FEWER(T, first, ...) (sizeof((T[]){[0].first = __VA_ARGS__}) > sizeof(T))

// Finds a function among its overloads, checks its prototype and calls it.
// This is C++11 with no standard header, so that NVRTC compiles it too.
// No name is a single letter, since a model may be compiled with a flag such as -DN=8.
#pragma GCC system_header

#if defined(__FLT16_MAX__) || defined(__CUDACC_RTC__)
typedef _Float16 hwgen_Float16;
#else
struct hwgen_Float16 {};
#endif
#if defined(__BFLT16_MAX__) || __clang_major__ >= 17 || defined(__CUDACC_RTC__)
typedef __bf16 hwgen__bf16;
#else
struct hwgen__bf16 {};
#endif

namespace hwgen_glue {

template <class T_> struct Plain { using type = T_; };
template <class T_> struct Plain<const T_> { using type = T_; };

template <class T_, class... Choices> struct OneOf { static constexpr bool value = false; };
template <class T_, class First, class... Rest> struct OneOf<T_, First, Rest...> : OneOf<T_, Rest...> {};
template <class T_, class... Rest> struct OneOf<T_, T_, Rest...> { static constexpr bool value = true; };

// The types that one parameter may have. An enumeration stands for any integer of its size.
template <class Stored, class... Others> struct Types {
  template <class T_, bool = __is_enum(T_)> struct Hold : OneOf<T_, Stored, Others...> {};
  template <class T_> struct Hold<T_, true> {
    static constexpr bool value = OneOf<Stored, signed char, unsigned char, short, unsigned short, int,
                                        unsigned, long, unsigned long>::value &&
                                  sizeof(T_) == sizeof(Stored);
  };
};

// For a parameter that has checks of its own.
struct Any {
  template <class T_> struct Hold { static constexpr bool value = true; };
};

template <class... T_> struct List {};
template <class Actual, class Declared> struct Match { static constexpr bool value = false; };
template <> struct Match<List<>, List<>> { static constexpr bool value = true; };
template <class A_, class... As, class D_, class... Ds> struct Match<List<A_, As...>, List<D_, Ds...>> {
  static constexpr bool value =
      D_::template Hold<typename Plain<A_>::type>::value && Match<List<As...>, List<Ds...>>::value;
};

template <class Pointer, class... Declared> struct Fits { static constexpr bool value = false; };
template <class R_, class... A_, class... Declared>
struct Fits<R_ (*)(A_...), Declared...> : Match<List<R_, A_...>, List<Declared...>> {};

// An argument, from where hwgen stores it. For a GPU, only functions marked so are inlined.
template <class T_> struct Pass {
  __attribute__((always_inline)) static inline T_ from(void *at) { return *(T_ *)at; }
};
template <class T_> struct Pass<T_ &> {
  __attribute__((always_inline)) static inline T_ &from(void *at) { return *(T_ *)at; }
};
template <class T_> struct Pass<T_ *> {
  __attribute__((always_inline)) static inline T_ *from(void *at) { return (T_ *)at; }
};

// How to pass argument K of a function.
template <int K_, class Pointer> struct Argument;
template <class R_, class A_, class... Rest> struct Argument<0, R_ (*)(A_, Rest...)> : Pass<A_> {
  using type = A_;
};
template <int K_, class R_, class A_, class... Rest>
struct Argument<K_, R_ (*)(A_, Rest...)> : Argument<K_ - 1, R_ (*)(Rest...)> {};

template <class Pointer> struct Signature;
template <class R_, class... A_> struct Signature<R_ (*)(A_...)> {
  using result = R_;
  using parameters = void(A_...);
};

// Overloads that take a Rank are tried from the highest rank down.
template <int N_> struct Rank : Rank<N_ - 1> {};
template <> struct Rank<0> {};

// These delay a lookup until a template is instantiated, so that a miss is no error.
template <class T_, class Later> struct Delayed { using type = T_; };
struct Only {
  template <class R_, class... A_> static constexpr auto one(R_ (*function)(A_...)) -> R_ (*)(A_...) {
    return function;
  }
};

// Picks the overload with these parameters, whatever it returns.
template <class Parameters> struct Taking;
template <class... A_> struct Taking<void(A_...)> {
  template <class R_> static constexpr auto one(R_ (*function)(A_...)) -> R_ (*)(A_...) { return function; }
};

template <class A_, class B_> using Same = OneOf<typename Plain<A_>::type, typename Plain<B_>::type>;

template <class T_, bool Indirect, bool Pointer> struct Reaches {
  using type = T_;
  static constexpr bool indirect = Indirect, pointer = Pointer;
};
template <class T_> struct Target : Reaches<T_, false, false> {};
template <class T_> struct Target<T_ &> : Reaches<T_, true, false> {};
template <class T_> struct Target<T_ *> : Reaches<T_, true, true> {};

// The element of an array, or of a class that is like std::array. Any other type stays as it is.
using Size = decltype(sizeof 0);
template <class T_, class = void> struct Listed { using type = T_; };
template <template <class, Size> class List_, class T_, Size N_>
struct Listed<List_<T_, N_>, decltype(void(((List_<T_, N_> *)0)->data()))> { using type = T_; };
template <class T_> struct Element : Listed<T_> {};
template <class T_> struct Element<const T_> { using type = const typename Element<T_>::type; };
template <class T_, Size N_> struct Element<T_[N_]> { using type = T_; };
template <class T_, Size N_> struct Element<const T_[N_]> { using type = const T_; };

// A complex number, as the struct that has its layout. Any other type stays as it is.
template <class T_> struct Pair { T_ re, im; };
template <class T_, class = void> struct Numbered { using type = T_; };
#ifndef __CUDACC_RTC__
template <> struct Numbered<float _Complex> { using type = Pair<float>; };
template <> struct Numbered<double _Complex> { using type = Pair<double>; };
// This finds std::complex without its header. A class that only has `imag` may be laid out otherwise.
template <template <class> class Complex_, class T_>
struct Numbered<Complex_<T_>, decltype(void(proj(*(Complex_<T_> *)0).imag()))> { using type = Pair<T_>; };
#endif
template <class T_> struct Parts : Numbered<T_> {};
template <class T_> struct Parts<const T_> { using type = const typename Parts<T_>::type; };

}  // namespace hwgen_glue

// The questions that glue asks about a type. prelude.h has the same for C.
#define HWGEN_ASSERT static_assert
#define HWGEN_BOOL bool
#define HWGEN_TYPE_OF decltype
#define HWGEN_SAME(A, B) (hwgen_glue::Same<A, B>::value)
#define HWGEN_IS_ENUM(T) __is_enum(T)
#define HWGEN_IS_CONST(T) (hwgen_glue::OneOf<T, const T>::value)
#define HWGEN_IS_RECORD(T) (__is_class(T) && __is_trivially_copyable(T))
#define HWGEN_IS_ARRAY(T) (!HWGEN_SAME(T, HWGEN_ELEMENT(T)))
#define HWGEN_IS_INDIRECT(T) (hwgen_glue::Target<T>::indirect)
#define HWGEN_IS_POINTER(T) (hwgen_glue::Target<T>::pointer)
#define HWGEN_TARGET(T) hwgen_glue::Target<T>::type
#define HWGEN_ELEMENT(T) hwgen_glue::Element<T>::type
#define HWGEN_PARTS(T) hwgen_glue::Parts<T>::type
#define HWGEN_MEMBER(T, name) decltype(T::name)

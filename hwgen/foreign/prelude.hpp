// Finds a function among its overloads, checks its prototype and calls it.
// This is C++11 with no standard header, so that NVRTC compiles it too.
#pragma GCC system_header

namespace hwgen_glue {

template <class T> struct Plain { using type = T; };
template <class T> struct Plain<const T> { using type = T; };

template <class T, class... Choices> struct OneOf { static constexpr bool value = false; };
template <class T, class First, class... Rest> struct OneOf<T, First, Rest...> : OneOf<T, Rest...> {};
template <class T, class... Rest> struct OneOf<T, T, Rest...> { static constexpr bool value = true; };

// The types that one parameter may have. An enumeration stands for any integer of its size.
template <class Stored, class... Others> struct Types {
  template <class T, bool = __is_enum(T)> struct Hold : OneOf<T, Stored, Others...> {};
  template <class T> struct Hold<T, true> {
    static constexpr bool value = OneOf<Stored, signed char, unsigned char, short, unsigned short, int,
                                        unsigned, long, unsigned long>::value &&
                                  sizeof(T) == sizeof(Stored);
  };
};

template <class... T> struct List {};
template <class Actual, class Declared> struct Match { static constexpr bool value = false; };
template <> struct Match<List<>, List<>> { static constexpr bool value = true; };
template <class A, class... As, class D, class... Ds> struct Match<List<A, As...>, List<D, Ds...>> {
  static constexpr bool value =
      D::template Hold<typename Plain<A>::type>::value && Match<List<As...>, List<Ds...>>::value;
};

template <class Pointer, class... Declared> struct Fits { static constexpr bool value = false; };
template <class R, class... A, class... Declared>
struct Fits<R (*)(A...), Declared...> : Match<List<R, A...>, List<Declared...>> {};

// An argument, from where hwgen stores it.
template <class T> struct Pass { static T from(void *at) { return *(T *)at; } };
template <class T> struct Pass<T &> { static T &from(void *at) { return *(T *)at; } };
template <class T> struct Pass<T *> { static T *from(void *at) { return (T *)at; } };

template <class R, class... A, class... At> inline R call(R (*function)(A...), At... at) {
  return function(Pass<A>::from(at)...);
}

// Overloads that take a Rank are tried from the highest rank down.
template <int N> struct Rank : Rank<N - 1> {};
template <> struct Rank<0> {};

// These delay a lookup until a template is instantiated, so that a miss is no error.
template <class T, class Later> struct Delayed { using type = T; };
struct Only {
  template <class R, class... A> static constexpr auto one(R (*function)(A...)) -> R (*)(A...) {
    return function;
  }
};

}  // namespace hwgen_glue

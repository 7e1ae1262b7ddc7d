#pragma once
// foreign/suitability.py knows the conversions by their names.
struct hwgen_ieee_half {
  static float hwgen_widen(unsigned short bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
  }
  static unsigned short hwgen_narrow(double value) {
    unsigned short bits;
    asm("cvt.rn.f16.f64 %0, %1;" : "=h"(bits) : "d"(value));
    return bits;
  }
};

struct hwgen_brain_half {
  static float hwgen_widen(unsigned short bits) { return __uint_as_float((unsigned)bits << 16); }
  static unsigned short hwgen_narrow(double value) {
    // The lowest bit records that a float is inexact, so that the value is rounded only once.
    float near = __double2float_rz(value);
    unsigned bits = __float_as_uint(near) | (near != value);
    return value != value ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  }
};

template <class Format_> struct hwgen_half {
  unsigned short bits_;
  hwgen_half() = default;
  hwgen_half(double value) : bits_(Format_::hwgen_narrow(value)) {}
  operator float() const { return Format_::hwgen_widen(bits_); }
  template <class T_> hwgen_half &operator+=(T_ other) { return *this = *this + other; }
  template <class T_> hwgen_half &operator-=(T_ other) { return *this = *this - other; }
  template <class T_> hwgen_half &operator*=(T_ other) { return *this = *this * other; }
  template <class T_> hwgen_half &operator/=(T_ other) { return *this = *this / other; }
};

typedef hwgen_half<hwgen_ieee_half> _Float16;
typedef hwgen_half<hwgen_brain_half> __bf16;

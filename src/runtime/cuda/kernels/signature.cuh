// Follows the user's source. The mangled name of `carrier` for a kernel then spells out its parameters, which
// can so be read without a GPU. user_kernel.cpp knows the codes.

namespace symx_signature {

constexpr unsigned kInteger = 1, kUnsigned = 2, kFloating = 3, kPointer = 8;

/// 0 for anything but a number, which `char` is not taken for.
template <class T>
constexpr unsigned kNumber = 0;
template <class T>
constexpr unsigned kNumber<const T> = kNumber<T>;
template <class T>
constexpr unsigned kNumber<volatile T> = kNumber<T>;
template <class T>
constexpr unsigned kNumber<const volatile T> = kNumber<T>;

#define SYMX_NUMBER(T, kind) \
  template <>                \
  constexpr unsigned kNumber<T> = sizeof(T) * 16 + kind;
// clang-format off
SYMX_NUMBER(signed char, kInteger) SYMX_NUMBER(short, kInteger) SYMX_NUMBER(int, kInteger)
SYMX_NUMBER(long, kInteger) SYMX_NUMBER(long long, kInteger)
SYMX_NUMBER(bool, kUnsigned) SYMX_NUMBER(unsigned char, kUnsigned) SYMX_NUMBER(unsigned short, kUnsigned)
SYMX_NUMBER(unsigned, kUnsigned) SYMX_NUMBER(unsigned long, kUnsigned) SYMX_NUMBER(unsigned long long, kUnsigned)
SYMX_NUMBER(float, kFloating) SYMX_NUMBER(double, kFloating)

template <class T> constexpr unsigned kCode = kNumber<T> != 0 ? kNumber<T> : sizeof(T) * 16;
template <> constexpr unsigned kCode<char> = kNumber<signed char>;
template <class T> constexpr unsigned kCode<T*> = kNumber<T> + kPointer;

template <unsigned... Codes> struct List {};
template <class... A> List<kCode<A>...> codes_of(void (*)(A...));
template <class L> __global__ void carrier() {}
// clang-format on

}  // namespace symx_signature

// What a user's expression may call on a GPU. NVRTC has the functions, but no forms for mixed types.

namespace libm {

// As in <cmath>, those go to the double form.
#define FORMS(name, Single, Double)                          \
  using ::name;                                              \
  template <class... A>                                      \
  HELPER auto name(A... arguments) {                         \
    return static_cast<f64(*) Double>(::name)(arguments...); \
  }

template <class A, class B>
HELPER auto min(A a, B b) {
  return ::min(decltype(a + b)(a), decltype(a + b)(b));
}

template <class A, class B>
HELPER auto max(A a, B b) {
  return ::max(decltype(a + b)(a), decltype(a + b)(b));
}

}  // namespace libm

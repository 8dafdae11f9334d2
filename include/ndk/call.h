#pragma once

#include <initializer_list>
#include <optional>

#include "ndk/array.h"
#include "ndk/ndk.h"

namespace ndk {

/// How to make one call.
struct Options {
  /// Where to run. Arrays that lie elsewhere are copied in and back. Unset, a kernel runs where its
  /// arrays are, and on `Device::best()` if it has none.
  std::optional<Device> device = std::nullopt;
  Stream stream = nullptr;
  /// Do not wait for a kernel that has in-kernel checks: `synchronize()` or a later call throws.
  bool deferred = false;
};

namespace detail {

template <class T>
constexpr bool kIsComplex = false;
template <class T>
constexpr bool kIsComplex<std::complex<T>> = true;

/// An array or a number for one parameter, or nothing.
struct Argument {
  enum class Kind : std::uint8_t { Absent, Array, Signed, Unsigned, Real, Complex };

  Argument() = default;

  template <class T, int Rank>
  Argument(const View<T, Rank>& view) : kind(Kind::Array), array(view.erased()) {}

  template <class T, std::enable_if_t<std::is_arithmetic_v<T> || kIsComplex<T>, int> = 0>
  Argument(const T& value) {
    if constexpr (std::is_integral_v<T>) {
      kind = std::is_signed_v<T> ? Kind::Signed : Kind::Unsigned;
      integer = static_cast<std::uint64_t>(value);
    } else {
      kind = kIsComplex<T> ? Kind::Complex : Kind::Real;
      real = static_cast<double>(std::real(value));
      imag = static_cast<double>(std::imag(value));
    }
  }

  Kind kind = Kind::Absent;
  AnyView array;
  std::uint64_t integer = 0;
  double real = 0;
  double imag = 0;
};

/// An output that a call allocated.
struct Result {
  template <class T, int Rank>
  Array<T, Rank> as() const {
    if (type != dtype_of<T>() || rank != Rank) refuse(dtype_of<T>(), Rank);
    std::array<std::int64_t, Rank> extents{};
    std::copy_n(shape, Rank, extents.begin());
    return {memory, extents, device};
  }
  [[noreturn]] void refuse(DType wanted, int wantedRank) const;

  std::shared_ptr<void> memory;
  Device device;
  DType type = DType::Float32;
  int rank = 0;
  std::int64_t shape[16] = {};
};

/// What generated code knows of a call, besides its arguments.
struct Given {
  std::initializer_list<ndk_size> sizes;
  std::initializer_list<DType> generics;
  const std::int64_t* shape;  ///< May be null.
  int shapeLength;
};

/// `results` has room for each output that is not passed, in the order of the parameters.
void call(ndk_kernel* kernel, std::initializer_list<Argument> arguments, const Given& given,
          const Options& options, Result* results);

template <class T>
struct Identity {
  using Type = T;
};

/// For a scalar input that has a default.
struct LeftOut {};

template <class T>
class ScalarOf {
  template <class Number>
  static constexpr bool kTakes =
      std::is_integral_v<Number> || (std::is_floating_point_v<Number> && !std::is_integral_v<T>) ||
      (kIsComplex<Number> && kIsComplex<T>);

 public:
  template <class Number, std::enable_if_t<kTakes<Number>, int> = 0>
  ScalarOf(const Number& value) : argument_(value) {}
  ScalarOf(const View<const T, 0>& view) : argument_(view) {}
  ScalarOf(LeftOut) {}

  operator const Argument&() const { return argument_; }

 private:
  Argument argument_;
};

}  // namespace detail

/// A scalar input: a number, or a view of rank 0, which may lie on the GPU. A float is rounded; an
/// integer that does not fit is an `ArgumentError`.
template <class T>
using Scalar = detail::ScalarOf<typename detail::Identity<T>::Type>;

}  // namespace ndk

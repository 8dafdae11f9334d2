#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include "ndk/device.h"
#include "ndk/element.h"
#include "ndk/error.h"

namespace ndk {

template <class T, int Rank>
class Array;

/// What the headers need of the library. It is not for programs to use.
namespace detail {

/// An array of any type and rank. Whoever made it owns all that it points to.
struct AnyView {
  void* data = nullptr;
  DType type = DType::Float32;
  bool readOnly = false;
  int rank = 0;
  Device device;
  const std::int64_t* shape = nullptr;
  const std::int64_t* strides = nullptr;
};

std::shared_ptr<void> allocate(const AnyView& like, Stream stream, bool zeroed);
void copy(const AnyView& to, const AnyView& from, Stream stream);
void checkDim(int dim, int rank);
void checkPermutation(const int* order, int rank);
void checkReshape(const AnyView& view, const std::int64_t* shape, int rank);
[[noreturn]] void refuseIndex(std::int64_t index, int dim, std::int64_t extent);
[[noreturn]] void refuseDeviceAccess(Device device);

struct Slice {
  std::int64_t first;
  std::int64_t count;
};
Slice resolveSlice(std::int64_t extent, std::int64_t begin, std::int64_t end, std::int64_t step);

template <int Rank>
struct Layout {
  static_assert(Rank >= 0 && Rank <= 16, "an array has from 0 to 16 dims");

 protected:
  void* data_ = nullptr;
  std::array<std::int64_t, Rank> shape_{};
  std::array<std::int64_t, Rank> strides_{};
  Device device_;
};

}  // namespace detail

/// Memory that someone else owns, seen as an array. Copying a view copies no element. A view of `T`
/// is also a view of `const T`.
template <class T, int Rank>
class View
    : public std::conditional_t<std::is_const_v<T>, detail::Layout<Rank>, View<const T, Rank>> {
 public:
  using Element = std::remove_const_t<T>;
  using Shape = std::array<std::int64_t, Rank>;

  /// An empty view.
  View() = default;

  /// Row-major memory.
  View(T* data, const Shape& shape, Device device = Device::cpu())
      : View(data, shape, rowMajor(shape), device) {}

  /// Strides count elements, and may be zero or negative.
  View(T* data, const Shape& shape, const Shape& strides, Device device) {
    this->data_ = const_cast<Element*>(data);
    this->shape_ = shape;
    this->strides_ = strides;
    this->device_ = device;
  }

  template <class Allocator, int R = Rank, std::enable_if_t<R == 1, int> = 0>
  View(std::vector<Element, Allocator>& values)
      : View(values.data(), {static_cast<std::int64_t>(values.size())}) {}

  template <class Allocator, int R = Rank, std::enable_if_t<R == 1 && std::is_const_v<T>, int> = 0>
  View(const std::vector<Element, Allocator>& values)
      : View(values.data(), {static_cast<std::int64_t>(values.size())}) {}

  T* data() const { return static_cast<T*>(this->data_); }
  const Shape& shape() const { return this->shape_; }
  const Shape& strides() const { return this->strides_; }
  Device device() const { return this->device_; }

  std::int64_t size() const {
    std::int64_t count = 1;
    for (const std::int64_t extent : shape()) count *= extent;
    return count;
  }

  /// One element of a view on the host. Throws `BoundsError` if there is none.
  template <class... Index>
  T& operator()(Index... index) const {
    static_assert(sizeof...(Index) == Rank, "give one index for each dim");
    static_assert((std::is_integral_v<Index> && ...), "an index is an integer");
    if (device().is_cuda()) detail::refuseDeviceAccess(device());
    T* element = data();
    [[maybe_unused]] int dim = 0;
    ((element += offsetOf(dim++, static_cast<std::int64_t>(index))), ...);
    return *element;
  }

  /// The view at one index of the first dim.
  auto operator[](std::int64_t index) const {
    std::array<std::int64_t, Rank - 1> extents{};
    std::array<std::int64_t, Rank - 1> steps{};
    std::copy(shape().begin() + 1, shape().end(), extents.begin());
    std::copy(strides().begin() + 1, strides().end(), steps.begin());
    return View<T, Rank - 1>(data() + offsetOf(0, index), extents, steps, device());
  }

  /// The indices `begin:end:step` of one dim, as in a kernel: a negative step counts down, and each
  /// index must be in range.
  View slice(int dim, std::int64_t begin, std::int64_t end, std::int64_t step = 1) const {
    detail::checkDim(dim, Rank);
    const auto d = static_cast<std::size_t>(dim);
    const detail::Slice range = detail::resolveSlice(shape()[d], begin, end, step);
    View view = *this;
    view.data_ = const_cast<Element*>(data() + range.first * strides()[d]);
    view.shape_[d] = range.count;
    if (range.count > 1) view.strides_[d] *= step;
    return view;
  }

  /// The dims in reverse order.
  View transposed() const {
    View view = *this;
    std::reverse(view.shape_.begin(), view.shape_.end());
    std::reverse(view.strides_.begin(), view.strides_.end());
    return view;
  }

  /// Dim `k` of the result is dim `order[k]` of this view.
  View transposed(const std::array<int, Rank>& order) const {
    detail::checkPermutation(order.data(), Rank);
    View view = *this;
    for (std::size_t k = 0; k < order.size(); ++k) {
      view.shape_[k] = shape()[static_cast<std::size_t>(order[k])];
      view.strides_[k] = strides()[static_cast<std::size_t>(order[k])];
    }
    return view;
  }

  /// The elements of a row-major view, in another shape of the same size.
  template <int NewRank>
  View<T, NewRank> reshaped(const std::int64_t (&extents)[NewRank]) const {
    detail::checkReshape(erased(), extents, NewRank);
    std::array<std::int64_t, NewRank> next{};
    std::copy(extents, extents + NewRank, next.begin());
    return {data(), next, device()};
  }

  /// A row-major copy.
  Array<Element, Rank> to(Device where, Stream stream = nullptr) const {
    detail::AnyView like = erased();
    like.device = where;
    Array<Element, Rank> result(detail::allocate(like, stream, false), shape(), where);
    detail::copy(result.erased(), erased(), stream);
    return result;
  }

  /// The elements in row-major order, once `stream` has done what is queued on it.
  std::vector<Element> to_vector(Stream stream = nullptr) const {
    if constexpr (std::is_same_v<Element, bool>) {
      const Array<bool, Rank> host = to(Device::cpu(), stream);
      return std::vector<bool>(host.data(), host.data() + size());
    } else {
      std::vector<Element> values(static_cast<std::size_t>(size()));
      detail::copy(View<Element, Rank>(values.data(), shape()).erased(), erased(), stream);
      return values;
    }
  }

  /// The one element of a view of rank 0, likewise.
  Element item(Stream stream = nullptr) const {
    static_assert(Rank == 0, "index the view first");
    Element value{};
    detail::copy(View<Element, 0>(&value, {}).erased(), erased(), stream);
    return value;
  }

  /// For the library's own use.
  detail::AnyView erased() const {
    return {this->data_, dtype_of<T>(),  std::is_const_v<T>, Rank,
            device(),    shape().data(), strides().data()};
  }

 private:
  static Shape rowMajor(const Shape& shape) {
    Shape strides{};
    std::uint64_t stride = 1;
    for (std::size_t d = shape.size(); d-- > 0;) {
      strides[d] = static_cast<std::int64_t>(stride);
      stride *= static_cast<std::uint64_t>(shape[d]);
    }
    return strides;
  }

  std::int64_t offsetOf(int dim, std::int64_t index) const {
    const auto d = static_cast<std::size_t>(dim);
    if (index < 0 || index >= shape()[d]) detail::refuseIndex(index, dim, shape()[d]);
    return index * strides()[d];
  }
};

/// A row-major view that keeps its memory alive. Copies share that memory; `to` copies elements.
/// GPU memory comes from a pool and goes back in the order of the stream that it was allocated on,
/// which must outlive it.
template <class T, int Rank>
class Array : public View<T, Rank> {
  static_assert(!std::is_const_v<T>, "use View for const elements");

 public:
  using Shape = std::array<std::int64_t, Rank>;

  /// An empty array.
  Array() = default;

  /// Zeros.
  static Array zeros(const Shape& shape, Device device = Device::best(), Stream stream = nullptr) {
    const View<T, Rank> like(nullptr, shape, device);
    return {detail::allocate(like.erased(), stream, true), shape, device};
  }

  /// Shares row-major memory with its other owners.
  Array(std::shared_ptr<void> memory, const Shape& shape, Device device)
      : View<T, Rank>(static_cast<T*>(memory.get()), shape, device), memory_(std::move(memory)) {}

  // There is no move, which would leave a view of memory that it does not keep.
  Array(const Array&) = default;
  Array& operator=(const Array&) = default;
  ~Array() = default;

 private:
  std::shared_ptr<void> memory_;
};

/// A copy on `device`: by default the GPU if there is one, and else the host.
template <class T, int Rank>
Array<T, Rank> to_device(const View<const T, Rank>& view, Device device = Device::best(),
                         Stream stream = nullptr) {
  return view.to(device, stream);
}

template <class T, class Allocator>
Array<T, 1> to_device(const std::vector<T, Allocator>& values, Device device = Device::best(),
                      Stream stream = nullptr) {
  if constexpr (std::is_same_v<T, bool>) {
    const auto host =
        Array<bool, 1>::zeros({static_cast<std::int64_t>(values.size())}, Device::cpu());
    std::copy(values.begin(), values.end(), host.data());
    return device.is_cuda() ? host.to(device, stream) : host;
  } else {
    return View<const T, 1>(values).to(device, stream);
  }
}

/// Copies between views of one shape, with any strides, on any devices. They may overlap. A copy to
/// or from the host is done on return; one within a GPU is queued on `stream`.
template <class T, int Rank>
void copy(const View<T, Rank>& to, const View<const typename View<T, Rank>::Element, Rank>& from,
          Stream stream = nullptr) {
  static_assert(!std::is_const_v<T>, "the destination comes first, and cannot be const");
  detail::copy(to.erased(), from.erased(), stream);
}

}  // namespace ndk

#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/support/array_ref.h"

namespace ndk::cli {

using Shape = std::vector<std::int64_t>;

/// The size of a dense array; nothing if it, or a stride, is past what an address can reach.
std::optional<std::size_t> byteSizeOf(DType type, const Shape& shape);

/// As Python writes a tuple.
std::string formatShape(const Shape& shape);

/// `value`, rounded to a type that is not complex.
Bits fromDouble(double value, DType type);
double toDouble(Bits value, DType type);

/// A dense array in the host's memory and byte order. Copies share their elements.
class HostArray {
 public:
  /// Holds zeros.
  HostArray(DType type, Shape shape, bool columnMajor = false);

  DType type() const { return type_; }
  const Shape& shape() const { return shape_; }
  /// In elements.
  const Shape& strides() const { return strides_; }
  int rank() const { return static_cast<int>(shape_.size()); }
  bool isColumnMajor() const { return columnMajor_; }
  std::int64_t size() const { return static_cast<std::int64_t>(byteSize_) / sizeOf(type_); }
  std::span<std::byte> bytes() const { return {data_.get(), byteSize_}; }

  /// Valid as long as this object.
  rt::ArrayRef ref() const;

  /// A copy, rounded to `type`. Throws for an element that would overflow, or lose its fraction or
  /// its imaginary part.
  HostArray as(DType type) const;

  /// The element that is `offset` elements into memory.
  Bits at(std::int64_t offset) const;
  void set(std::int64_t offset, Bits value);

 private:
  DType type_;
  Shape shape_;
  Shape strides_;
  bool columnMajor_;
  std::size_t byteSize_ = 0;
  std::shared_ptr<std::byte> data_;
};

struct NamedArray {
  std::string name;
  HostArray array;
};

}  // namespace ndk::cli

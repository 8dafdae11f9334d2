#pragma once

#include <vector>

#include "runtime/device/devices.h"
#include "tools/python/extension/library.h"

namespace ndk::python {

/// `ndkernel.Array`: row-major memory of our own. Whatever uses it is ordered with its stream.
class Array {
 public:
  explicit Array(const Request& request);

  rt::ArrayRef view() const;
  rt::Shape shape() const { return shape_; }
  Stream stream() const { return buffer_.stream(); }
  nb::handle streamOwner() const { return streamOwner_; }

 private:
  DType type_;
  std::vector<std::int64_t> shape_;
  nb::object streamOwner_;  ///< Comes first, so that the stream outlives the buffer.
  rt::Buffer buffer_;
};

/// Defines `Array`, `to_device` and `describe`.
void defineArray(nb::module_& module);

}  // namespace ndk::python

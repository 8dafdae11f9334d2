#pragma once

#include <string_view>

#include "runtime/support/number.h"
#include "tools/ndkc/host_array.h"

namespace ndk::cli {

/// A number or nested lists of them, written as in Python. Errors are `std::runtime_error`s.
class Literal {
 public:
  explicit Literal(std::string_view text);

  const Shape& shape() const { return shape_; }
  /// What NumPy would choose: `bool`, `int64`, `float64` or `complex128`, which is their order.
  DType naturalType() const;
  /// Rounds to a float type, but refuses a value that any other type does not hold exactly.
  HostArray as(DType type) const;

  /// The value of a literal of rank 0.
  const rt::Number& number() const { return elements_.front().value; }

  struct Element {
    std::string text;
    DType type = DType::Int64;
    rt::Number value;
  };

 private:
  void parseElement(std::string_view& rest, std::size_t depth);
  void parseList(std::string_view& rest, std::size_t depth);

  Shape shape_;
  std::vector<Element> elements_;
};

}  // namespace ndk::cli

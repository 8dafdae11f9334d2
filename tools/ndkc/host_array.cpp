#include "tools/ndkc/host_array.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <stdexcept>

#include "compiler/ir/evaluate.h"
#include "runtime/support/number.h"

namespace ndk::cli {
namespace {

Bits convert(Bits value, DType from, DType to) {
  if (from == to) return value;
  return ir::evaluate({.op = ir::Op::Convert, .result = to, .operand = from}, {&value, 1});
}

rt::Number numberOf(Bits value, DType type) {
  if (isSigned(type)) return rt::Number::ofInteger(static_cast<std::int64_t>(value.real));
  if (type == DType::Bool || isInteger(type)) return rt::Number::ofInteger(value.real);
  const double real = toDouble({value.real}, partOf(type));
  if (!isComplex(type)) return rt::Number::ofReal(real);
  return rt::Number::ofComplex(real, toDouble({value.imag}, partOf(type)));
}

bool overflows(const rt::Number& before, const rt::Number& after) {
  return std::isinf(after.real) != std::isinf(before.real) ||
         std::isinf(after.imag) != std::isinf(before.imag);
}

}  // namespace

std::optional<std::size_t> byteSizeOf(DType type, const Shape& shape) {
  std::int64_t bytes = sizeOf(type);
  for (const std::int64_t extent : shape) {
    if (__builtin_mul_overflow(bytes, std::max<std::int64_t>(extent, 1), &bytes)) return {};
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : bytes;
}

std::string formatShape(const Shape& shape) {
  return fmt::format("({}{})", fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
}

Bits fromDouble(double value, DType type) {
  return convert({std::bit_cast<std::uint64_t>(value)}, DType::Float64, type);
}

double toDouble(Bits value, DType type) {
  return std::bit_cast<double>(convert(value, type, DType::Float64).real);
}

HostArray::HostArray(DType type, Shape shape, bool columnMajor)
    : type_(type), shape_(std::move(shape)), strides_(shape_.size()), columnMajor_(columnMajor) {
  if (const auto bytes = byteSizeOf(type, shape_)) {
    byteSize_ = *bytes;
    data_.reset(static_cast<std::byte*>(std::calloc(std::max<std::size_t>(*bytes, 1), 1)),
                std::free);
  }
  if (!data_) {
    throw std::runtime_error(fmt::format("out of memory for an array of {} with shape {}",
                                         nameOf(type), formatShape(shape_)));
  }
  std::int64_t stride = 1;
  for (int i = 0; i < rank(); ++i) {
    const int dim = columnMajor ? i : rank() - 1 - i;
    strides_[dim] = stride;
    stride *= std::max<std::int64_t>(shape_[dim], 1);
  }
}

rt::ArrayRef HostArray::ref() const {
  return {.data = data_.get(),
          .type = type_,
          .rank = rank(),
          .shape = shape_.data(),
          .strides = strides_.data()};
}

HostArray HostArray::as(DType type) const {
  HostArray result(type, shape_, columnMajor_);
  for (std::int64_t offset = 0; offset < size(); ++offset) {
    const rt::Number number = numberOf(at(offset), type_);
    const std::optional<Bits> value = rt::convert(number, type);
    if (!value || overflows(number, numberOf(*value, type)))
      throw std::runtime_error(
          fmt::format("it holds {}, which does not fit {}", rt::toString(number), nameOf(type)));
    result.set(offset, *value);
  }
  return result;
}

Bits HostArray::at(std::int64_t offset) const {
  return rt::loadElement(data_.get() + offset * sizeOf(type_), type_);
}

void HostArray::set(std::int64_t offset, Bits value) {
  std::byte* element = data_.get() + offset * sizeOf(type_);
  const int part = sizeOf(partOf(type_));
  std::memcpy(element, &value.real, part);
  if (isComplex(type_)) std::memcpy(element + part, &value.imag, part);
}

}  // namespace ndk::cli

#include "compiler/interp/elements.h"

#include <cstring>

#include "compiler/ir/evaluate.h"
#include "compiler/support/invariant.h"

namespace ndk::interp {
namespace {

using ir::Combine;
using ir::Op;
using ir::Type;
using Word = std::uint64_t;

template <class T>
Word read(const std::byte* address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

template <class T>
void write(std::byte* address, Word word) {
  const auto value = static_cast<T>(word);
  std::memcpy(address, &value, sizeof value);
}

Word loadPart(const std::byte* address, Type type) {
  if (type == Type::Bool) return *address != std::byte{0} ? 1 : 0;
  switch (sizeOf(type)) {
    case 1: return fromLowBits(read<std::uint8_t>(address), type);
    case 2: return fromLowBits(read<std::uint16_t>(address), type);
    case 4: return fromLowBits(read<std::uint32_t>(address), type);
    default: return read<Word>(address);
  }
}

void storePart(std::byte* address, Type type, Word word) {
  switch (sizeOf(type)) {
    case 1: return write<std::uint8_t>(address, word);
    case 2: return write<std::uint16_t>(address, word);
    case 4: return write<std::uint32_t>(address, word);
    default: return write<Word>(address, word);
  }
}

Word apply(Op op, Type type, Word a, Word b) {
  const Bits operands[] = {{a}, {b}};
  return ir::evaluate({op, op == Op::Lt ? Type::Bool : type, type}, operands).real;
}

Bits complexProduct(Type part, Bits a, Bits b) {
  const auto times = [&](Word x, Word y) { return apply(Op::Mul, part, x, y); };
  return {apply(Op::Sub, part, times(a.real, b.real), times(a.imag, b.imag)),
          apply(Op::Add, part, times(a.real, b.imag), times(a.imag, b.real))};
}

}  // namespace

Bits loadElement(const std::byte* address, Type type) {
  const Type part = partOf(type);
  return {loadPart(address, part), isComplex(type) ? loadPart(address + sizeOf(part), part) : 0};
}

void storeElement(std::byte* address, Type type, Bits value) {
  const Type part = partOf(type);
  storePart(address, part, value.real);
  if (isComplex(type)) storePart(address + sizeOf(part), part, value.imag);
}

Bits converted(Bits value, Type from, Type to) {
  return from == to ? value : ir::evaluate({Op::Convert, to, from}, {&value, 1});
}

Bits updated(Combine combine, Type type, Bits old, Bits operand, Bits replacement) {
  const Type part = partOf(type);
  const auto with = [&](Op op, Word word) { return Bits{apply(op, part, old.real, word)}; };
  switch (combine) {
    case Combine::Add:
      return {apply(Op::Add, part, old.real, operand.real),
              isComplex(type) ? apply(Op::Add, part, old.imag, operand.imag) : 0};
    case Combine::Mul:
      return isComplex(type) ? complexProduct(part, old, operand) : with(Op::Mul, operand.real);
    case Combine::Min: return with(Op::Min, operand.real);
    case Combine::Max: return with(Op::Max, operand.real);
    case Combine::Fmin:
    case Combine::Fmax: {
      const Type compute = computeTypeOf(type);
      const std::array both{converted(old, type, compute), converted(operand, type, compute)};
      const auto function = static_cast<int>(functionOf(combine));
      return converted(ir::evaluate({Op::Math, compute, compute, function}, both), compute, type);
    }
    case Combine::User: break;
    case Combine::And: return with(Op::And, operand.real);
    case Combine::Or: return with(Op::Or, operand.real);
    case Combine::Xor: return with(Op::Xor, operand.real);
    case Combine::Exchange: return operand;
    case Combine::CompareExchange: return old == operand ? replacement : old;
    case Combine::Increment:
      return apply(Op::Lt, type, old.real, operand.real) != 0 ? with(Op::Add, 1) : Bits{};
    case Combine::Decrement: {
      const bool restarts = old.real == 0 || apply(Op::Lt, type, operand.real, old.real) != 0;
      return restarts ? operand : with(Op::Sub, 1);
    }
  }
  throw InternalError("an unknown update");
}

std::int64_t elementCount(const ir::Array& array) {
  std::int64_t count = 1;
  for (const ir::Expr dim : array.shape) count *= dim.integer().value();
  return count;
}

std::vector<std::byte> storageFor(const ir::Array& array) {
  const auto size = static_cast<std::size_t>(sizeOf(array.type));
  std::vector<std::byte> bytes(static_cast<std::size_t>(elementCount(array)) * size);
  invariant(array.contents.size() * size <= bytes.size(), "a constant outgrows its shape");
  for (std::size_t i = 0; i < array.contents.size(); ++i) {
    storeElement(bytes.data() + i * size, array.type, array.contents[i]);
  }
  return bytes;
}

}  // namespace ndk::interp

#include "test/unit/codegen/fixtures.h"

#include <fmt/format.h>

#include <bit>
#include <cstring>
#include <limits>

#include "compiler/ir/evaluate.h"
#include "compiler/ir/special_functions.h"

namespace ndk::test {
namespace {

using ir::Expr;
using ir::MathFunction;
using ir::Op;
using ir::Type;

Bits converted(Bits value, Type from, Type to) {
  return ir::evaluate({Op::Convert, to, from}, {&value, 1});
}

std::vector<Bits> edgeIntegers(Type type) {
  std::vector<Wide> values{0,
                           1,
                           2,
                           3,
                           7,
                           -1,
                           -2,
                           -7,
                           100,
                           minOf(type),
                           minOf(type) + 1,
                           maxOf(type),
                           maxOf(type) - 1,
                           maxOf(type) / 2 + 2,
                           bitsOf(type) - 1,
                           bitsOf(type)};
  // Just past a tie of `bfloat16`, by less than a wider float can hold.
  for (const int top : {30, 62}) {
    const Wide value = (Wide{1} << top) + (Wide{1} << (top - 8)) + 1;
    if (top < bitsOf(type)) values.insert(values.end(), {value, -value});
  }
  std::vector<Bits> result;
  for (const Wide value : values)
    result.push_back(converted({static_cast<std::uint64_t>(value)}, Type::Int64, type));
  return result;
}

std::vector<Bits> edgeFloats(Type type) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  // clang-format off
  constexpr double kMagnitudes[] = {
      0, 1, 0.5, 0.3, 1.5, 2.5, 0x1.fffffep-2, 0x1.fffffffffffffp-2, 127.9, 256, 65504, 65519.99,
      65520, 0x1p23 + 1, 0x1p31, 0x1p32, 0x1p52 + 1, 0x1p63, 0x1p64, 0x1.fffffep127, 1e300,
      0x1p-14, 0x1p-24, 0x1p-25, 0x1.8p-24, 0x1.0000000001p-25, 0x1p-133, 0x1p-149, 0x1p-1074,
      0x1.002p0, 0x1.006p0, 0x1.0020000001p0, 0x1.01p0, 0x1.0100000001p0, 0x1.02ffffffffp0,
      kInfinity, std::numeric_limits<double>::quiet_NaN()};
  // clang-format on
  std::vector<Bits> result;
  for (const double magnitude : kMagnitudes) {
    for (const double value : {magnitude, -magnitude}) {
      result.push_back(converted({std::bit_cast<std::uint64_t>(value)}, Type::Float64, type));
    }
  }
  return result;
}

/// Makes nodes without folding, so that the back end meets each as it is.
class Operations {
 public:
  Operations(Expr a, Expr b, Expr c) : a_(a), b_(b), c_(c), type_(a.type()) {}

  std::vector<Expr> all() {
    if (isComplex(type_)) {
      const Expr real = add(Op::Real, partOf(type_), {a_});
      add(Op::Complex, type_, {add(Op::Imag, partOf(type_), {b_}), real});
      add(Op::Select, type_, {ir::lt(real, 1), b_, c_});
      return made_;
    }
    addConversions();
    add(Op::Select, type_, {ir::convert(a_, Type::Bool), b_, c_});
    if (isHalf(type_)) return made_;
    for (const Op op : {Op::Eq, Op::Ne, Op::Lt, Op::Le}) add(op, Type::Bool, {a_, b_});
    if (type_ != Type::Bool) {
      add(Op::Neg, type_, {a_});
      addBinary({Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Min, Op::Max}, b_);
    }
    if (isFloat(type_)) {
      addMath();
    } else {
      add(Op::Not, type_, {a_});
      addBinary({Op::And, Op::Or, Op::Xor}, b_);
    }
    if (isInteger(type_)) addIntegerOperations();
    return made_;
  }

 private:
  template <class Tag = int>
  Expr add(Op op, Type type, std::vector<Expr> operands, Tag tag = {}) {
    return made_.emplace_back(a_.context().intern(op, type, operands, static_cast<int>(tag)));
  }

  void addBinary(std::initializer_list<Op> ops, Expr right) {
    for (const Op op : ops) add(op, type_, {a_, right});
  }

  void addConversions() {
    for (const Type to : allTypes()) {
      if (to == type_ || isComplex(to)) continue;
      add(Op::Convert, to, {a_});
      if (sizeOf(to) == sizeOf(type_) && isFloat(to) != isFloat(type_)) add(Op::Bitcast, to, {a_});
    }
  }

  void addIntegerOperations() {
    addBinary({Op::Rem, Op::FloorDiv, Op::Mod, Op::Shl, Op::Shr}, b_);
    for (const Wide constant :
         {Wide{0}, Wide{-1}, Wide{4}, Wide{7}, Wide{-7}, Wide{64}, maxOf(type_) + 1}) {
      const Expr right = a_.context().integer(static_cast<std::int64_t>(constant), type_);
      addBinary({Op::Div, Op::Rem, Op::FloorDiv, Op::Mod, Op::Shl, Op::Shr}, right);
    }
    for (const auto function : {MathFunction::Popcount, MathFunction::Clz, MathFunction::Ctz}) {
      add(Op::Math, type_, {a_}, function);
    }
    if (type_ != Type::Int32 && type_ != Type::Int64) return;
    using enum ir::Boundary;
    for (const ir::Boundary mode : {Nearest, Wrap, Reflect, Mirror})
      add(Op::Remap, type_, {a_, b_}, mode);
  }

  void addMath() {
    using enum MathFunction;
    for (int tag = 0; tag <= static_cast<int>(FrexpExponent); ++tag) {
      if (ir::hasExpansion(static_cast<MathFunction>(tag))) continue;  // A pass writes it out.
      std::vector<Expr> operands{a_};
      switch (static_cast<MathFunction>(tag)) {
        case Fma: operands = {a_, b_, c_}; break;
        case Ldexp: operands.push_back(ir::convert(b_, Type::Int32)); break;
        case Fmin:
        case Fmax:
        case Product:
        case Pow:
        case Hypot:
        case Atan2:
        case Fmod:
        case Copysign: operands.push_back(b_); break;
        default: break;
      }
      add(Op::Math, tag == static_cast<int>(FrexpExponent) ? Type::Int32 : type_, operands, tag);
    }
  }

  Expr a_, b_, c_;
  Type type_;
  std::vector<Expr> made_;
};

}  // namespace

std::vector<Type> allTypes() {
  std::vector<Type> types;
  for (int i = 0; i <= static_cast<int>(Type::Complex128); ++i)
    types.push_back(static_cast<Type>(i));
  return types;
}

std::vector<Bits> edgeValues(Type type) {
  if (type == Type::Bool) return {{0}, {1}};
  if (isInteger(type)) return edgeIntegers(type);
  if (isFloat(type)) return edgeFloats(type);
  const std::vector<Bits> parts = edgeFloats(partOf(type));
  std::vector<Bits> values;
  for (std::size_t i = 0; i < 12; ++i) values.push_back({parts[i].real, parts[i * 5 % 12].real});
  return values;
}

Buffer::Buffer(Type type, std::size_t count) : type_(type), words_(count * sizeOf(type) / 8 + 1) {}

Buffer::Buffer(Type type, const std::vector<Bits>& values) : Buffer(type, values.size()) {
  const std::size_t size = sizeOf(partOf(type));
  auto* at = reinterpret_cast<char*>(words_.data());
  for (const Bits& value : values) {
    std::memcpy(at, &value.real, size);
    if (isComplex(type)) std::memcpy(at + size, &value.imag, size);
    at += sizeOf(type);
  }
}

Bits Buffer::operator[](std::size_t index) const {
  const std::size_t size = sizeOf(partOf(type_));
  const char* at = reinterpret_cast<const char*>(words_.data()) + index * sizeOf(type_);
  Bits value;
  std::memcpy(&value.real, at, size);
  if (isComplex(type_)) std::memcpy(&value.imag, at + size, size);
  return isSigned(type_) ? converted(value, Type::UInt64, type_) : value;
}

Sketch::Sketch(ir::Context& context, std::string name, bool forGpu) : context(context) {
  function.name = std::move(name);
  if (forGpu) {
    function.threads = 128;
    item = ir::convert(context.threadIndex(), Type::Int64);
  } else {
    item = function.task = context.variable("task", Type::Int64);
  }
}

ir::ArrayId Sketch::input(Type type) {
  const ir::ArrayId id = output(type);
  function.arguments.back().readOnly = true;
  return id;
}

ir::ArrayId Sketch::output(Type type) {
  const ir::ArrayId id = array(ir::Space::Parameter, type, 1);
  function.arguments.push_back({.kind = rt::Word::Kind::Array, .array = id});
  return id;
}

ir::ArrayId Sketch::array(ir::Space space, Type type, int size) {
  const std::size_t index = function.arrays.size();
  function.arrays.push_back({fmt::format("a{}", index), type, space, {context.integer(size)}});
  return static_cast<ir::ArrayId>(index);
}

Expr Sketch::scalar(Type type) {
  const Expr variable = context.variable("scalar", type);
  function.arguments.push_back({.kind = rt::Word::Kind::ScalarReal, .variable = variable});
  return variable;
}

void Sketch::latchAndTag() {
  function.arguments.push_back({.kind = rt::Word::Kind::Latch});
  function.arguments.push_back({.kind = rt::Word::Kind::Tag});
}

ir::Element Sketch::at(ir::ArrayId array, std::int64_t offset) const {
  return {array, {context.integer(offset)}};
}

Expr Sketch::load(ir::Element element) {
  const Expr value = context.variable("loaded", function[element.array].type);
  add(ir::makeLoad(value, std::move(element)));
  return value;
}

OperationTable::OperationTable(ir::Context& context, Type type, bool forGpu) {
  Sketch sketch(context, fmt::format("operations_{}", nameOf(type)), forGpu);
  sketch.function.strict = true;
  for (int i = 0; i < 3; ++i) operands.push_back(sketch.load({sketch.input(type), {sketch.item}}));
  results = Operations(operands[0], operands[1], operands[2]).all();
  for (const Expr result : results) {
    sketch.add(ir::makeStore({sketch.output(result.type()), {sketch.item}}, result));
  }
  function = std::move(sketch.function);
}

std::vector<ir::Combine> combinesOf(Type type) {
  using enum ir::Combine;
  std::vector<ir::Combine> combines{Add, Mul, Exchange, CompareExchange};
  if (!isComplex(type)) combines.insert(combines.end(), {Min, Max});
  if (isInteger(type) || type == Type::Bool) combines.insert(combines.end(), {And, Or, Xor});
  if (isInteger(type)) combines.insert(combines.end(), {Increment, Decrement});
  return combines;
}

}  // namespace ndk::test

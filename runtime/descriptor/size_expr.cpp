#include "runtime/descriptor/size_expr.h"

#include <algorithm>
#include <utility>

#include "runtime/descriptor/evaluator.h"

namespace ndk::rt {
namespace {

__extension__ using UnsignedWide = unsigned __int128;

// The range is symmetric, so that negation and division never overflow.
constexpr Wide kLargest = static_cast<Wide>(~UnsignedWide{0} >> 1);

Wide shiftLeft(Wide value, Wide count) {
  if (value == 0 || count < 0) return 0;
  return saturatingMul(value, count < 127 ? Wide{1} << count : kLargest);
}

Wide shiftRight(Wide value, Wide count) {
  return value >> (count < 0 || count > 127 ? 127 : count);
}

Wide wrap(Wide value, DType type) {
  if (type == DType::Bool) return value != 0;
  const Wide modulus = Wide{1} << bitsOf(type);
  const Wide low = value & (modulus - 1);
  return low > maxOf(type) ? low - modulus : low;
}

bool roundsUp(Wide a, Wide b) { return a % b != 0 && (a < 0) != (b < 0); }

Wide applyBinary(SizeOp op, Wide a, Wide b) {
  switch (op) {
    case SizeOp::Add: return saturatingAdd(a, b);
    case SizeOp::Sub: return saturatingAdd(a, -b);
    case SizeOp::Mul: return saturatingMul(a, b);
    case SizeOp::Div: return b == 0 ? 0 : a / b;
    case SizeOp::Rem: return b == 0 ? 0 : a % b;
    case SizeOp::FloorDiv: return b == 0 ? 0 : a / b - roundsUp(a, b);
    case SizeOp::Mod: return b == 0 ? 0 : a % b + (roundsUp(a, b) ? b : 0);
    case SizeOp::Min: return std::min(a, b);
    case SizeOp::Max: return std::max(a, b);
    case SizeOp::Shl: return shiftLeft(a, b);
    case SizeOp::Shr: return shiftRight(a, b);
    case SizeOp::And: return a & b;
    case SizeOp::Or: return a | b;
    case SizeOp::Xor: return a ^ b;
    case SizeOp::Eq: return a == b;
    case SizeOp::Ne: return a != b;
    case SizeOp::Lt: return a < b;
    default: return a <= b;
  }
}

}  // namespace

Wide saturatingAdd(Wide a, Wide b) {
  Wide sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) return a < 0 ? -kLargest : kLargest;
  return std::max(sum, -kLargest);
}

Wide saturatingMul(Wide a, Wide b) {
  const auto narrowA = static_cast<std::int64_t>(a);
  const auto narrowB = static_cast<std::int64_t>(b);
  if (narrowA == a && narrowB == b) return Wide{narrowA} * narrowB;
  // Unsigned, since the signed builtin calls a helper that libgcc lacks.
  const auto magnitude = [](Wide value) {
    return static_cast<UnsignedWide>(value < 0 ? -value : value);
  };
  UnsignedWide product = 0;
  if (__builtin_mul_overflow(magnitude(a), magnitude(b), &product) || product >> 127 != 0) {
    product = kLargest;
  }
  return (a < 0) != (b < 0) ? -static_cast<Wide>(product) : static_cast<Wide>(product);
}

void Evaluator::reset(const Sizes& sizes, const CallFacts& call) {
  sizes_ = &sizes;
  call_ = &call;
  states_.assign(sizes.size(), State::Unknown);
  if (values_.size() < sizes.size()) values_.resize(sizes.size());
  stepped_.clear();
}

void Evaluator::forgetSteps() {
  for (const SizeId id : stepped_) states_[id] = State::Unknown;
  stepped_.clear();
}

Wide Evaluator::operator()(SizeId id) {
  if (states_[id] == State::Unknown) {
    const bool outer = std::exchange(sawStep_, false);
    values_[id] = std::max(compute((*sizes_)[id]), -kLargest);
    states_[id] = sawStep_ ? State::Stepped : State::Fixed;
    if (sawStep_) stepped_.push_back(id);
    sawStep_ = outer;
  }
  sawStep_ |= states_[id] == State::Stepped;
  return values_[id];
}

Wide Evaluator::compute(const SizeNode& node) {
  if (node.op == SizeOp::Constant) return node.a;
  if (node.op <= SizeOp::Processors) {
    sawStep_ = node.op == SizeOp::Step;
    return call_->fact(node);
  }
  const Wide a = (*this)(static_cast<SizeId>(node.a));
  if (node.op == SizeOp::Select) return (*this)(a != 0 ? node.b : node.c);
  if (node.op == SizeOp::Wrap) return wrap(a, static_cast<DType>(node.b));
  return applyBinary(node.op, a, (*this)(node.b));
}

Wide evaluate(const Sizes& sizes, SizeId id, const CallFacts& call) {
  Evaluator evaluator;
  evaluator.reset(sizes, call);
  return evaluator(id);
}

}  // namespace ndk::rt

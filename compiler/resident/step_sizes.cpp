#include "compiler/resident/step_sizes.h"

#include <array>
#include <limits>

namespace ndk::middle {
namespace {

using namespace ir;

using rt::SizeOp;

bool isLeaf(const rt::SizeNode& node) { return node.op <= SizeOp::Processors; }

std::vector<rt::SizeId> operandsOf(const rt::SizeNode& node) {
  if (isLeaf(node)) return {};
  std::vector<rt::SizeId> operands{static_cast<rt::SizeId>(node.a), node.b, node.c};
  operands.resize(node.op == SizeOp::Wrap ? 1 : node.op == SizeOp::Select ? 3 : 2);
  return operands;
}

/// For the operations from `Add` to `Le`.
Op operationOf(SizeOp op) {
  using enum Op;
  constexpr std::array kOperations{Add, Sub, Mul, Div, Rem, FloorDiv, Mod, Min, Max,
                                   Shl, Shr, And, Or,  Xor, Eq,       Ne,  Lt,  Le};
  return kOperations.at(static_cast<std::size_t>(op) - static_cast<std::size_t>(SizeOp::Add));
}

bool compares(SizeOp op) { return op >= SizeOp::Eq && op <= SizeOp::Le; }

bool isZeroOrOne(const rt::Sizes& sizes, rt::SizeId id) {
  const rt::SizeNode& node = sizes[id];
  if (node.op == SizeOp::Constant) return node.a == 0 || node.a == 1;
  if (node.op == SizeOp::Wrap) return static_cast<Type>(node.b) == Type::Bool;
  if (node.op < SizeOp::And || node.op > SizeOp::Xor) return compares(node.op);
  return isZeroOrOne(sizes, static_cast<rt::SizeId>(node.a)) && isZeroOrOne(sizes, node.b);
}

}  // namespace

Expr SizeReader::operator()(rt::SizeId id, std::int64_t unset) {
  return id == rt::kNoSize ? work_.integer(unset) : convert(read(id), Type::Int64);
}

Expr SizeReader::blocksOf(const rt::Step& launch) {
  Expr blocks = work_.integer(1);
  for (const rt::SizeId dim : launch.grid) blocks = blocks * max((*this)(dim), 0);
  return select(ne((*this)(launch.when), 0), blocks, work_.integer(0));
}

Expr SizeReader::countOf(const rt::Step& repeat) {
  // No count is negative, so one that seems to be is beyond `int64`.
  const Expr count = (*this)(repeat.count);
  const Expr most = work_.integer(std::numeric_limits<std::int64_t>::max());
  return select(ne((*this)(repeat.when), 0), select(lt(count, 0), most, count), work_.integer(0));
}

Expr SizeReader::read(rt::SizeId id) {
  if (const auto found = known_.find(id); found != known_.end()) return found->second;
  const rt::SizeNode node = work_.variant.sizes[id];
  const Expr given = leaf_ && node.op != SizeOp::Constant ? leaf_(id) : Expr();
  if (!given) return known_[id] = combine(node);
  return known_[id] = convert(given, SizeReader(work_).read(id).type());
}

Expr SizeReader::combine(const rt::SizeNode& node) {
  const auto widened = [](Expr value) {
    return value.type() == Type::UInt64 ? value : convert(value, Type::Int64);
  };
  const auto a = static_cast<int>(node.a);
  if (node.op == SizeOp::Constant) return work_.integer(node.a);
  if (node.op == SizeOp::Scalar) return widened(work_.context.scalar(a, work_.arrays[a].type));
  if (isLeaf(node)) return work_.context.size(node.op, a, node.b);
  if (node.op == SizeOp::Wrap) return widened(convert(read(a), static_cast<Type>(node.b)));
  // Whatever may be beyond `int64` has been wrapped to `uint64`, and meets no negative value.
  const bool chooses = node.op == SizeOp::Select;
  const Expr x = read(chooses ? node.b : a), y = read(chooses ? node.c : node.b);
  const Type type = x.type() == Type::UInt64 ? x.type() : y.type();
  if (chooses) return select(ne(read(a), 0), convert(x, type), convert(y, type));
  return widened(binary(operationOf(node.op), convert(x, type), convert(y, type)));
}

void addVariablesOf(const rt::Sizes& sizes, rt::SizeId id, std::set<int>& variables) {
  if (id == rt::kNoSize) return;
  std::set<rt::SizeId> seen{id};
  for (std::vector<rt::SizeId> open{id}; !open.empty();) {
    const rt::SizeNode& node = sizes[open.back()];
    open.pop_back();
    if (node.op == SizeOp::Step) variables.insert(static_cast<int>(node.a));
    for (const rt::SizeId operand : operandsOf(node)) {
      if (seen.insert(operand).second) open.push_back(operand);
    }
  }
}

bool isLoop(const rt::Sizes& sizes, const rt::Step& step) {
  return step.kind == rt::StepKind::Repeat && !isZeroOrOne(sizes, step.count);
}

}  // namespace ndk::middle

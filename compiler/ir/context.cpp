#include <bit>
#include <deque>
#include <unordered_set>

#include "compiler/ir/expr.h"

namespace ndk::ir {
namespace {

struct NodeHash {
  std::size_t operator()(const Node* node) const {
    std::uint64_t hash = static_cast<std::uint64_t>(node->op) << 8 | static_cast<int>(node->type);
    const auto mix = [&](std::uint64_t value) {
      hash = (std::rotl(hash, 23) ^ value) * 0x9e3779b97f4a7c15;
    };
    mix(static_cast<std::uint64_t>(node->tag));
    mix(node->bits.real);
    mix(node->bits.imag);
    for (int i = 0; i < node->arity; ++i) mix(node->operands[i].id());
    return hash;
  }
};

struct NodeEqual {
  bool operator()(const Node* a, const Node* b) const {
    return a->op == b->op && a->type == b->type && a->tag == b->tag && a->bits == b->bits &&
           a->operands == b->operands;
  }
};

}  // namespace

struct Context::Storage {
  std::deque<Node> nodes;
  std::deque<std::string> names;
  std::unordered_set<const Node*, NodeHash, NodeEqual> interned;
  int labels = 0;

  Node& add(Node node) {
    node.id = static_cast<std::uint32_t>(nodes.size());
    return nodes.emplace_back(node);
  }

  Expr variable(Context* context, std::string name, Type type, bool isMutable) {
    return Expr(&add({.context = context,
                      .op = Op::Variable,
                      .type = type,
                      .isMutable = isMutable,
                      .isLaunchInvariant = false,
                      .name = &names.emplace_back(std::move(name))}));
  }
};

Context::Context() : storage_(std::make_unique<Storage>()) {}
Context::~Context() = default;

Expr Context::intern(Op op, Type type, std::span<const Expr> operands, int tag, Bits bits) {
  Node node{.context = this, .op = op, .type = type, .tag = tag, .bits = bits};
  node.isLaunchInvariant = op != Op::ThreadIndex && op != Op::BlockIndex;
  for (const Expr operand : operands) {
    node.operands.at(node.arity++) = operand;
    node.depth = std::max(node.depth, operand.depth() + 1);
    node.isMutable |= operand.isMutable();
    node.isLaunchInvariant &= operand.isLaunchInvariant();
  }
  if (const auto found = storage_->interned.find(&node); found != storage_->interned.end()) {
    return Expr(*found);
  }
  return Expr(*storage_->interned.insert(&storage_->add(node)).first);
}

Expr Context::constant(Type type, Bits bits) { return intern(Op::Constant, type, {}, 0, bits); }

Expr Context::integer(std::int64_t value, Type type) {
  return convert(constant(Type::Int64, {static_cast<std::uint64_t>(value)}), type);
}

Expr Context::real(double value, Type type) {
  return convert(constant(Type::Float64, {std::bit_cast<std::uint64_t>(value)}), type);
}

Expr Context::variable(std::string name, Type type) {
  return storage_->variable(this, std::move(name), type, false);
}

Expr Context::mutableVariable(std::string name, Type type) {
  return storage_->variable(this, std::move(name), type, true);
}

Expr Context::size(rt::SizeOp leaf, int a, int b) {
  return intern(Op::Size, Type::Int64, {}, static_cast<int>(leaf),
                {static_cast<std::uint64_t>(a), static_cast<std::uint64_t>(b)});
}

Expr Context::scalar(int parameter, Type type) { return intern(Op::Scalar, type, {}, parameter); }
Expr Context::threadIndex() { return intern(Op::ThreadIndex, Type::Int32, {}); }
Expr Context::blockIndex(int dim) { return intern(Op::BlockIndex, Type::Int32, {}, dim); }
int Context::freshLabel() { return ++storage_->labels; }

rt::SizeNode Expr::sizeLeaf() const {
  return {static_cast<rt::SizeOp>(tag()), static_cast<std::int64_t>(bits().real),
          static_cast<std::int32_t>(bits().imag)};
}

std::optional<std::int64_t> Expr::integer() const {
  if (op() != Op::Constant || !(isInteger(type()) || type() == Type::Bool)) return std::nullopt;
  return static_cast<std::int64_t>(bits().real);
}

}  // namespace ndk::ir

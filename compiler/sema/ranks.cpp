#include "compiler/sema/ranks.h"

#include <algorithm>

#include "compiler/sema/array_library.h"
#include "compiler/sema/library.h"
#include "compiler/sema/shapes.h"

namespace ndk::sema {
namespace {

using syntax::ExprKind;

std::size_t highestRank(const Context& cx, Nodes nodes) {
  std::size_t rank = 0;
  for (const Node* node : nodes) rank = std::max(rank, rankOf(cx, *node));
  return rank;
}

std::size_t mappedRank(const Context& cx, Nodes arguments, const syntax::Func& func) {
  std::size_t rank = 0;
  for (std::size_t k = 0; k < std::min(arguments.size(), func.parameters.size()); ++k) {
    if (func.parameters[k].shape.empty()) rank = std::max(rank, rankOf(cx, *arguments[k]));
  }
  return std::ranges::any_of(func.parameters, &syntax::Variable::isReference) ? 0 : rank;
}

std::size_t rankOfResult(const Context& cx, Nodes arguments, const syntax::Kernel& kernel) {
  const std::vector<const syntax::Variable*> results = resultsOf(kernel);
  if (results.size() != 1) return 0;
  std::size_t leading = 0;
  for (std::size_t k = 0; k < std::min(arguments.size(), kernel.inputs.size()); ++k) {
    if (!hasLeading(kernel.inputs[k]) || !hasLeading(*results[0])) continue;
    const std::size_t rank = rankOf(cx, *arguments[k]);
    leading = std::max(leading, rank - std::min(rank, dimsOf(kernel.inputs[k]).size()));
  }
  return leading + dimsOf(*results[0]).size();
}

std::size_t rankOfApplication(const Context& cx, const Node& node) {
  const Nodes arguments = Nodes(node.operands).subspan(1);
  const Callee callee = calleeOf(cx, node);
  if (callee.func != nullptr) {
    const std::size_t declared = callee.func->resultShape.size();
    return declared > 0 ? declared : mappedRank(cx, arguments, *callee.func);
  }
  if (callee.kernel != nullptr) return rankOfResult(cx, arguments, *callee.kernel);
  if (callee.arrayBuiltin != nullptr) return rankOfResult(cx, *callee.arrayBuiltin, arguments);
  if (callee.builtin != nullptr)
    return callee.builtin->form == Builtin::Form::Pure ? highestRank(cx, arguments) : 0;
  if (callee.isType) return highestRank(cx, arguments);

  const View named = cx.scopes.arrayNamed(node[0]);
  const std::size_t rank = named ? cx.indexing.rankAfterLeading(*named) : rankOf(cx, node[0]);
  const auto taken = static_cast<std::size_t>(std::ranges::count_if(
      arguments, [](const Node* one) { return !isSlice(one) && one->kind != ExprKind::Ellipsis; }));
  return rank - std::min(rank, taken);
}

}  // namespace

Callee calleeOf(const Context& cx, const Node& call) {
  if (call.kind != ExprKind::Call) return {};
  if (call[0].kind != ExprKind::Name && call[0].kind != ExprKind::Instantiate) return {};
  std::string_view name = call[0].word.text;
  const bool isBare = call[0].kind == ExprKind::Name;
  if (const Symbol* symbol = cx.scopes.find(name)) {
    if (symbol->function.empty())
      return {.isType = isBare && symbol->kind == Symbol::Kind::Generic};
    name = symbol->function;
  }
  if (const auto* func = cx.unit.funcs.find(name)) return {.func = *func};

  const ArrayBuiltin* onArrays = findArrayBuiltin(name);
  const Builtin* builtin = findBuiltin(name);
  if (const auto* kernel = cx.unit.callees.kernels.find(name);
      kernel != nullptr && !hidesKernels(name)) {
    const SourceRange text = (*kernel)->range;
    const bool isInOwnBody = text.begin <= call.range.begin && call.range.end <= text.end;
    if (!isInOwnBody || (onArrays == nullptr && builtin == nullptr)) return {.kernel = *kernel};
  }
  if (builtin != nullptr && (onArrays == nullptr || call.operands.size() != 2))
    return {.builtin = builtin};
  return {.arrayBuiltin = onArrays, .isType = isBare && syntax::builtinType(name)};
}

std::size_t rankOf(const Context& cx, const Node& node) {
  switch (node.kind) {
    case ExprKind::Name: {
      const View array = cx.scopes.arrayNamed(node);
      return array && !array->hasLeading ? array->shape.size() : 0;
    }
    case ExprKind::Binary:
      if (node.op == syntax::Operator::Comma) return rankOf(cx, node[1]);
      return highestRank(cx, node.operands);
    case ExprKind::Unary:
    case ExprKind::Cast:
    case ExprKind::Conditional: return highestRank(cx, node.operands);
    case ExprKind::List: return 1 + highestRank(cx, node.operands);
    case ExprKind::Member:
      return node.word.text == "real" || node.word.text == "imag" ? rankOf(cx, node[0]) : 0;
    case ExprKind::Call:
    case ExprKind::Index: return rankOfApplication(cx, node);
    default: return 0;
  }
}

}  // namespace ndk::sema

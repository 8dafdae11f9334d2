#include "compiler/sema/kernel_calls.h"

#include "compiler/sema/accesses.h"
#include "compiler/sema/array_assignments.h"
#include "compiler/sema/array_expressions.h"
#include "compiler/sema/attributes.h"
#include "compiler/sema/broadcast_dims.h"
#include "compiler/sema/calls.h"
#include "compiler/sema/fixed_values.h"
#include "compiler/sema/funcs.h"
#include "compiler/sema/interface.h"
#include "compiler/sema/kernel_lowering.h"
#include "compiler/sema/local_arrays.h"
#include "compiler/sema/nests.h"
#include "compiler/sema/ranks.h"
#include "compiler/sema/shapes.h"
#include "compiler/sema/views.h"
#include "compiler/support/text.h"
#include "compiler/syntax/scanner.h"

namespace ndk::sema {
namespace {

using syntax::ExprKind;
using syntax::Variable;

/// One call. The arguments are lowered among the caller's names, and the rest among the callee's.
class Inliner {
 public:
  Inliner(Context& cx, const Node& call, const syntax::Kernel& kernel)
      : cx_(cx),
        call_(call),
        kernel_(kernel),
        interface_(readInterface(kernel, cx.unit)),
        inputs_(kernel.inputs) {}

  /// Gives each result, or nothing after an error. `targets` is empty, or has a view or null for
  /// each.
  std::vector<ArrayValue> run(std::span<const View> targets) {
    const std::size_t errors = cx_.reporter.errorCount();
    if (!mayCall() || !lowerArguments() || !findLeadingShape()) return {};
    const std::vector<MaybeType> generics =
        deduceGenerics(cx_, call_, kernel_.generics, inputs_, arguments_);
    const auto level = cx_.budget.enter(Nesting::Calls, call_.range);
    const Scopes::Guard scope(cx_.scopes, Scopes::Kind::Func);
    declareGenerics(cx_, kernel_.generics, generics);
    for (std::size_t k = 0; k < inputs_.size(); ++k) {
      if (inputs_[k].shape.empty())
        cx_.scopes.declare(inputs_[k].name, bindParameter(cx_, inputs_[k], arguments_[k]));
    }
    if (!bindDummies(targets) || cx_.reporter.errorCount() != errors) return {};
    for (std::size_t k = 0; k < inputs_.size(); ++k) {
      if (!inputs_[k].shape.empty()) declareInput(k);
    }
    for (const Variable& output : kernel_.outputs) {
      if (!isInPlace(kernel_, output)) declareOutput(output);
    }
    std::vector<std::pair<Symbol, bool>> results;
    for (const Variable* output : resultsOf(kernel_))
      results.emplace_back(*cx_.scopes.find(output->name.text), !isInPlace(kernel_, *output));
    if (cx_.unit.inlines && cx_.reporter.errorCount() == errors) {
      noteInstance(generics);
      lowerBody();
    }
    std::vector<ArrayValue> values;
    for (const auto& [symbol, isFresh] : results) values.push_back(resultOf(symbol, isFresh));
    return values;
  }

 private:
  bool mayCall() {
    const std::string_view name = kernel_.name.text;
    if (cx_.mode != Mode::Body) {
      cx_.reporter.error("not-constant", call_.range, "a kernel can be called only in a body");
    } else if (std::ranges::count(cx_.kernels, &kernel_) != 0) {
      cx_.reporter.error("recursion", call_.range, "`{}` calls itself", name)
          .hint("a kernel is inlined, so it cannot recurse: write a loop");
    } else {
      std::size_t needed = inputs_.size();
      while (needed > 0 && inputs_[needed - 1].value != nullptr) --needed;
      return hasArity(cx_, call_, needed, inputs_.size() - needed);
    }
    return false;
  }

  /// An array argument may have any number of leading dims where its parameter has `...`.
  Argument lowerInput(std::size_t k) {
    Variable& parameter = inputs_[k];
    parameter.isReference = isInPlace(kernel_, parameter);
    if (k + 1 >= call_.operands.size()) return {&call_, lowerDefault(cx_, parameter)};
    const Node& node = call_[k + 1];
    if (parameter.shape.empty()) return lowerArgument(cx_, node, parameter);
    const bool writes = parameter.isReference && (rankOf(cx_, node) > 0 || takesPart(cx_, node) ||
                                                  cx_.scopes.arrayNamed(node));
    const ArrayValue value = writes
                                 ? valueOf(cx_, lowerWritableView(cx_, node), node.range)
                                 : lowerArrayBefore(cx_, node, Nodes(call_.operands).subspan(k + 2),
                                                    syntax::builtinType(parameter.type.text));
    const std::size_t rank = dimsOf(parameter).size();
    if (!value) return {};
    if (value.rank() < rank || (value.rank() > rank && !hasLeading(parameter)) ||
        (parameter.isReference && !writes)) {
      cx_.reporter
          .error("rank-mismatch", node.range, "this has {}, but `{}` takes an array with {}{}",
                 counted(value.rank(), "dim"), parameter.name.text,
                 hasLeading(parameter) ? "at least " : "", rank)
          .note(parameter.name.range, "the parameter is declared here");
      return {};
    }
    if (value.view) return {.source = &node, .array = value.view};
    return {.source = &node,
            .array =
                materialise(cx_, value, node.range, syntax::builtinType(parameter.type.text)).view};
  }

  bool lowerArguments() {
    for (std::size_t k = 0; k < inputs_.size(); ++k) arguments_.push_back(lowerInput(k));
    for (std::size_t k = 0; k < inputs_.size(); ++k) {
      View& array = arguments_[k].array;
      if (inputs_[k].shape.empty()) continue;
      // An input is read as it was before the call.
      if (array && !inputs_[k].isReference && isWrittenInPlace(*array))
        array = materialise(cx_, valueOf(cx_, array, call_[k + 1].range), call_[k + 1].range).view;
      if (!array) return false;
      if (inputs_[k].isReference) requireOwnElements(k);
    }
    return true;
  }

  /// As in a call from outside, no two in-place arguments may share an element.
  void requireOwnElements(std::size_t k) {
    for (std::size_t earlier = 0; earlier < k; ++earlier) {
      const View &a = arguments_[earlier].array, &b = arguments_[k].array;
      if (!a || !inputs_[earlier].isReference || !mayOverlap(cx_, *a, *b)) continue;
      cx_.out.checkSizes(areDisjoint(cx_, *a, *b), call_[k + 1].range,
                         fmt::format("the in-place arguments `{}` and `{}` overlap",
                                     inputs_[earlier].name.text, inputs_[k].name.text));
    }
  }

  bool isWrittenInPlace(const ArrayView& array) const {
    for (std::size_t k = 0; k < inputs_.size(); ++k) {
      const View& other = arguments_[k].array ? arguments_[k].array : arguments_[k].place.array;
      if (inputs_[k].isReference && other && mayOverlap(cx_, array, *other)) return true;
    }
    return false;
  }

  std::span<const Expr> leadingOf(std::size_t k) const {
    const std::span<const Expr> shape = arguments_[k].shape();
    return shape.first(shape.size() - dimsOf(inputs_[k]).size());
  }

  bool findLeadingShape() {
    for (std::size_t k = 0; k < inputs_.size(); ++k) {
      const std::span<const Expr> own = leadingOf(k);
      if (own.size() > leading_.size())
        leading_.insert(leading_.begin(), own.size() - leading_.size(), cx_.exprs.integer(1));
      for (std::size_t dim = 0; dim < own.size(); ++dim) {
        Expr& common = std::span(leading_).last(own.size())[dim];
        if (common.is(1)) common = own[dim];
        if (!own[dim].is(1) && !requireEqualSizes(cx_, common, own[dim], call_.range)) return false;
      }
    }
    if (leading_.size() + interface_.axes.size() > kMaxRank)
      cx_.reporter.pastLimit(call_.range, "the call is past the limit of {} axes", kMaxRank);
    for (std::size_t k = 0; k < inputs_.size(); ++k) {
      if (!fitsLeadingShape(k)) return false;
    }
    return true;
  }

  /// Items must not share the elements of an in-place array, so it needs all the leading dims.
  bool fitsLeadingShape(std::size_t k) {
    if (!inputs_[k].isReference || !hasLeading(inputs_[k])) return true;
    const std::span<const Expr> own = leadingOf(k);
    if (own.size() == leading_.size()) {
      return std::ranges::equal(own, leading_, [&](Expr size, Expr common) {
        return !size.is(1) || requireEqualSizes(cx_, size, common, call_.range);
      });
    }
    cx_.reporter.error("rank-mismatch", call_[k + 1].range,
                       "`{}` is in place, so it needs the call's {}, but this gives it {}",
                       inputs_[k].name.text, counted(leading_.size(), "leading dim"), own.size());
    return false;
  }

  bool isUnbound(const Node& size) const {
    bool found = false;
    forEachValueName(
        size, [&](const syntax::Name& name) { found |= cx_.scopes.find(name.text) == nullptr; });
    return found;
  }

  Expr sizeOf(const BroadcastDim& broadcast) const {
    return arguments_[broadcast.input].shape()[leadingOf(broadcast.input).size() + broadcast.dim];
  }

  /// By NumPy's rule, an extent that nothing else gives is the first size along it that is not 1.
  void bindByBroadcasting() {
    for (const BroadcastDim& first : broadcasts_) {
      if (!isUnbound(*first.extent)) continue;
      Expr extent = sizeOf(first);
      for (const BroadcastDim& other : broadcasts_) {
        if (isSameExpr(*other.extent, *first.extent))
          extent = select(eq(extent, 1), sizeOf(other), extent);
      }
      bindDims(cx_, kernel_.name.text, true,
               {{first.extent, extent, &inputs_[first.input], &call_}});
    }
  }

  void addDims(std::vector<GivenDim>& given, const Variable& variable, std::span<const Expr> shape,
               const Node& source) {
    const Nodes dims = dimsOf(variable);
    for (std::size_t dim = 0; dim < dims.size() && shape.size() >= dims.size(); ++dim) {
      if (!isSlice(dims[dim]))
        given.push_back({dims[dim], shape.last(dims.size())[dim], &variable, &source});
    }
  }

  void bindToTargets(std::span<const View> targets, bool (*mayBind)(const Node& dim)) {
    std::vector<GivenDim> assigned;
    for (std::size_t k = 0; k < targets.size(); ++k) {
      if (targets[k]) addDims(assigned, *resultsOf(kernel_)[k], targets[k]->shape, call_);
    }
    std::erase_if(assigned,
                  [&](const GivenDim& one) { return !isUnbound(*one.dim) || !mayBind(*one.dim); });
    bindDims(cx_, kernel_.name.text, true, std::move(assigned));
  }

  bool bindDummies(std::span<const View> targets) {
    std::vector<GivenDim> given;
    for (std::size_t k = 0; k + 1 < call_.operands.size(); ++k)
      addDims(given, inputs_[k], arguments_[k].shape(), call_[k + 1]);
    bindDims(cx_, kernel_.name.text, true, std::move(given));
    bindToTargets(targets, [](const Node& dim) { return dim.kind == ExprKind::Name; });
    broadcasts_ = broadcastDimsOf(cx_.unit, kernel_, interface_);
    bindByBroadcasting();
    bindToTargets(targets, [](const Node&) { return true; });
    const auto unbound = std::ranges::find_if(interface_.dummies, [&](const syntax::Name& dummy) {
      return cx_.scopes.find(dummy.text) == nullptr;
    });
    if (unbound == interface_.dummies.end()) return true;
    cx_.reporter
        .error("invalid-shape", call_.range, "nothing in this call says what `{}` is",
               unbound->text)
        .note(unbound->range, "it is used here")
        .hint("assign the result to an array that has that size, or make it an integer input");
    return false;
  }

  /// Input `k` with the call's leading dims, and with index 0 for any that it broadcasts.
  ArrayView broadcastInput(std::size_t k, const View& given) {
    const std::size_t own = leadingOf(k).size(),
                      lead = hasLeading(inputs_[k]) ? leading_.size() : 0;
    ArrayView view = childOf(given);
    view.shape.assign(leading_.begin(), leading_.begin() + static_cast<std::ptrdiff_t>(lead));
    bool repeats = own < lead;
    for (std::size_t dim = 0; dim < given->shape.size(); ++dim) {
      const Expr size = given->shape[dim];
      const Expr extent =
          dim < own ? leading_[lead - own + dim] : broadcastExtent(k, dim - own, size);
      const bool mayRepeat = extent != size && (dim >= own || size.is(1));
      view.subscripts.push_back(
          {cx_.exprs.integer(0),
           mayRepeat ? convert(ne(size, 1), Type::Int64) : cx_.exprs.integer(1),
           static_cast<int>(lead - own + dim)});
      if (dim >= own) view.shape.push_back(size);
      repeats |= mayRepeat;
    }
    return repeats ? view : *given;
  }

  /// The extent of the axis along which a dim of `size` broadcasts; `size` if it does not.
  Expr broadcastExtent(std::size_t k, std::size_t dim, Expr size) {
    const auto found = std::ranges::find_if(
        broadcasts_, [&](const BroadcastDim& one) { return one.input == k && one.dim == dim; });
    const Expr extent =
        found == broadcasts_.end() ? Expr() : lowerSize(cx_, *found->extent, "invalid-axis");
    if (!extent) return size;
    cx_.out.checkSizes(eq(size, 1) | eq(size, extent), call_[k + 1].range,
                       fmt::format("dim {} of `{}` must be 1 or the extent of its axis", dim,
                                   inputs_[k].name.text));
    return extent;
  }

  void declareArray(const Variable& variable, ArrayView view, const ArrayAttributes& attributes) {
    view.hasLeading = hasLeading(variable);
    view.isCalleesOutput = view.isWritable;
    setModes(view, attributes);
    cx_.scopes.declare(variable.name, {.kind = Symbol::Kind::Array,
                                       .role = view.isWritable ? "an output" : "an input",
                                       .array = std::make_shared<ArrayView>(std::move(view))});
  }

  void declareInput(std::size_t k) {
    const Symbol symbol = bindParameter(cx_, inputs_[k], arguments_[k]);
    if (!symbol.array) return cx_.scopes.declare(inputs_[k].name, symbol);
    // The caller's modes must not reach into the callee through a dim that is taken whole.
    ArrayView own = *symbol.array;
    for (Subscript& subscript : own.subscripts)
      subscript.isRange |= subscript.dim >= 0 && hasModes(cx_, *own.parent);
    setModes(own, {});
    const ArrayView view = broadcastInput(k, std::make_shared<ArrayView>(std::move(own)));
    declareArray(inputs_[k], view, attributesOf(cx_, interface_.parameters[k], view));
  }

  void declareOutput(const Variable& output) {
    std::vector<Expr> shape = hasLeading(output) ? leading_ : std::vector<Expr>();
    limitRank(output, leading_.size(), cx_.reporter);
    for (const Node* dim : dimsOf(output)) {
      const Expr size = lowerSize(cx_, *dim, "invalid-shape");
      shape.push_back(size ? atLeastZero(size) : size);
      if (shape.back() != size) {
        cx_.out.checkSizes(
            le(0, size), call_.range,
            fmt::format("`{}`, a size of the output `{}`, would be negative",
                        syntax::onOneLine(cx_.unit.source, dim->range), output.name.text));
      }
    }
    const auto isFixed = [&](Expr size) { return !size || isFixedSize(cx_, size); };
    if (!std::ranges::all_of(shape, isFixed)) {
      cx_.reporter.error("not-constant", call_.range,
                         "the size of the output `{}` must be fixed for the whole call",
                         output.name.text);
      shape.assign(shape.size(), Expr());
    }
    const View view =
        newLocal(cx_, output.name, cx_.scopes.typeNamed(output.type), std::move(shape),
                 output.value != nullptr ? Start::Undefined : Start::Zeros);
    if (output.value != nullptr)
      assignArray(cx_, view, initialValue(*output.value), output.value->range);
    declareArray(output, *view, attributesOf(cx_, {.output = &output}, *view));
  }

  ArrayValue initialValue(const Node& node) {
    const View input = cx_.scopes.arrayNamed(node);
    return input ? valueOf(cx_, input, node.range) : lowerArray(cx_, node);
  }

  /// The instance serves only to find serial axes. A `@static` value that is no constant here gets
  /// a stand-in.
  void noteInstance(std::span<const MaybeType> generics) {
    constexpr std::int64_t kOrdinarySize = 16;
    Instance instance{.leadingRank = static_cast<int>(leading_.size())};
    for (const MaybeType type : generics) {
      if (!type) return;
      instance.generics.push_back(*type);
    }
    for (const syntax::Name& name : staticNames(kernel_)) {
      const Symbol* symbol = cx_.scopes.find(name.text);
      const Expr value = symbol != nullptr ? symbol->value.expr : Expr();
      if (!value) return;
      instance.statics.push_back(
          value.integer().value_or(value.type() == Type::Bool ? 1 : kOrdinarySize));
    }
    cx_.unit.inlined.emplace(&kernel_, std::move(instance));
  }

  void lowerBody() {
    std::vector<NestAxis> axes;
    std::vector<Expr> indices;
    for (const Expr extent : leading_) {
      indices.push_back(cx_.exprs.variable("lead", Type::Int64));
      axes.push_back({.axis = {indices.back(), cx_.exprs.integer(0), extent, cx_.exprs.integer(1),
                               ir::Marking::Parallel, call_.range}});
    }
    for (std::size_t k = 0; k < interface_.axes.size(); ++k)
      axes.push_back(nestAxis(cx_, *interface_.axes[k], interface_.axisNames[k]));
    cx_.kernel.callees.push_back(readAttributes(cx_, kernel_).lowered);
    const int caller =
        std::exchange(cx_.out.callee, static_cast<int>(cx_.kernel.callees.size()) - 1);
    auto outerLeading = cx_.indexing.exchangeLeading(std::move(indices));
    const std::optional<SourceRange> outerCall = cx_.reporter.call;
    if (!outerCall) cx_.reporter.call = call_.range;
    cx_.kernels.push_back(&kernel_);
    lowerKernelAsNest(cx_, kernel_, std::move(axes));
    cx_.kernels.pop_back();
    cx_.reporter.call = outerCall;
    cx_.indexing.exchangeLeading(std::move(outerLeading));
    cx_.out.callee = caller;
  }

  ArrayValue resultOf(const Symbol& symbol, bool isFresh) {
    if (!symbol.array) return scalarValue({cx_.out.freeze(cx_.places.read(symbol.place).expr)});
    ArrayView view = *symbol.array;
    view.hasLeading = false;
    view.isCalleesOutput = false;
    setModes(view, {});
    ArrayValue value = valueOf(cx_, std::make_shared<ArrayView>(std::move(view)), call_.range);
    if (value && value.rank() == 0) return scalarValue(value.at({}));
    value.isFresh = value && isFresh;
    return value;
  }

  Context& cx_;
  const Node& call_;
  const syntax::Kernel& kernel_;
  Interface interface_;
  std::vector<Variable> inputs_;  ///< Those in place are marked as references.
  std::vector<Argument> arguments_;
  std::vector<Expr> leading_;  ///< The shape that `...` stands for.
  std::vector<BroadcastDim> broadcasts_;
};

bool givesResults(Context& cx, const Node& call, const syntax::Kernel& kernel, std::size_t wanted) {
  const std::size_t given = resultsOf(kernel).size();
  if (given == wanted) return true;
  Diagnostic& error = cx.reporter.error(
      "argument-count", call.range, "`{}` gives {}, but {} needed here", kernel.name.text,
      counted(given, "result"), wanted == 1 ? "1 is" : fmt::format("{} are", wanted));
  if (given > 1)
    error.hint(fmt::format("take them all, as in `(a, b) = {}(...);`", kernel.name.text));
  return false;
}

}  // namespace

Value callKernel(Context& cx, const Node& call, const syntax::Kernel& kernel, Use use) {
  if (use == Use::Value)
    return requireScalar(cx, callKernelForValue(cx, call, kernel, nullptr), call);
  for (const Variable* output : resultsOf(kernel)) {
    if (isInPlace(kernel, *output)) continue;
    cx.reporter
        .error("argument-count", call.range, "the output `{}` of `{}` is not assigned to anything",
               output->name.text, kernel.name.text)
        .hint("only a kernel whose outputs are all in place is called as a statement");
    return {};
  }
  Inliner(cx, call, kernel).run({});
  return {};
}

ArrayValue callKernelForValue(Context& cx, const Node& call, const syntax::Kernel& kernel,
                              const View& target) {
  if (!givesResults(cx, call, kernel, 1)) return {};
  const std::vector<ArrayValue> results = Inliner(cx, call, kernel).run({&target, 1});
  return results.empty() ? ArrayValue{} : results[0];
}

void lowerKernelResults(Context& cx, const Node& assignment) {
  const Node &call = assignment[1], *rest = assignment.operands[0];
  std::vector<const Node*> nodes;
  for (; rest->op == syntax::Operator::Comma; rest = rest->operands[0])
    nodes.insert(nodes.begin(), rest->operands[1]);
  nodes.insert(nodes.begin(), rest);
  const syntax::Kernel& kernel = *calleeOf(cx, call).kernel;
  if (!givesResults(cx, call, kernel, nodes.size())) return;

  std::vector<View> views(nodes.size());
  std::vector<Place> places(nodes.size());
  for (std::size_t k = 0; k < nodes.size(); ++k) {
    if (rankOf(cx, *nodes[k]) > 0) {
      views[k] = lowerWritableView(cx, *nodes[k]);
      continue;
    }
    places[k] = lowerWritablePlace(cx, *nodes[k]);
    for (Expr& index : places[k].indices) index = cx.out.freeze(index);
  }
  std::vector<ArrayValue> results = Inliner(cx, call, kernel).run(views);
  // A result that is in place may lie in an earlier target.
  for (std::size_t k = 0; k < results.size(); ++k) {
    const auto holdsIt = [&](const View& target) {
      return target && results[k].view && mayOverlap(cx, *target, *results[k].view);
    };
    if (std::ranges::any_of(std::span(views).first(k), holdsIt) ||
        std::ranges::any_of(std::span(places).first(k), holdsIt, &Place::array))
      results[k] = materialise(cx, results[k], call.range);
  }
  for (std::size_t k = 0; k < results.size(); ++k) {
    if (views[k]) assignArray(cx, views[k], results[k], nodes[k]->range);
    if (places[k]) cx.places.store(places[k], requireScalar(cx, results[k], call), nodes[k]->range);
  }
}

}  // namespace ndk::sema

#include "compiler/sema/kernel_lowering.h"

#include <algorithm>

#include "compiler/ir/size_builder.h"
#include "compiler/sema/arithmetic.h"
#include "compiler/sema/attributes.h"
#include "compiler/sema/fixed_values.h"
#include "compiler/sema/hints.h"
#include "compiler/sema/interface.h"
#include "compiler/sema/literal_traps.h"
#include "compiler/sema/nests.h"
#include "compiler/sema/shapes.h"
#include "compiler/sema/statements.h"
#include "compiler/support/invariant.h"
#include "compiler/support/text.h"
#include "compiler/syntax/scanner.h"

namespace ndk::sema {
namespace {

using rt::SizeOp;
using syntax::ExprKind;
using syntax::Variable;

void setDefault(rt::Parameter& parameter, Expr value) {
  const Type type = value.type();
  parameter.defaultType = isComplex(type)    ? Type::Complex128
                          : isFloat(type)    ? Type::Float64
                          : isUnsigned(type) ? Type::UInt64
                                             : Type::Int64;
  const Bits bits = convert(value, parameter.defaultType).bits();
  parameter.defaultBits = {bits.real, bits.imag};
}

/// Turns a signature into symbols, arrays and axes, and has the body lowered among them.
/// Without an instance it only checks: generics are unknown, and there are no leading dims.
class KernelLowering {
 public:
  KernelLowering(Unit& unit, const syntax::Kernel& source, const KernelInfo* info,
                 const Instance* instance)
      : source_(source),
        info_(info),
        instance_(instance),
        leadingRank_(instance != nullptr ? static_cast<std::size_t>(instance->leadingRank) : 0),
        interface_(readInterface(source, unit)),
        staticNames_(staticNames(source)),
        cx_(unit, kernel_) {}

  void run() {
    kernel_.name = kernelName(source_, cx_.unit.source);
    cx_.kernels.push_back(&source_);
    for (const Variable& input : source_.inputs) defaults_.push_back(lowerDefault(cx_, input));
    declareGenerics();
    declareScalars();
    checkStaticNames();
    lowerAxes();
    for (std::size_t k = 0; k < parameterCount(); ++k) lowerShape(k);
    for (std::size_t k = 0; k < parameterCount(); ++k) declareArray(k);
    if (interface_.dependentBounds.empty()) declareAxes();
    for (std::size_t k = 0; k < parameterCount(); ++k) {
      lowerAttributes(k);
      lowerInitialValue(k);
    }
    const KernelAttributes attributes = readAttributes(cx_, source_);
    kernel_.attributes = attributes.lowered;
    interface_.dependentBounds.empty() ? lowerKernelBody(cx_, source_.body) : lowerAsNest();
    for (ir::Array& array : kernel_.arrays) array.unchecked |= attributes.unchecked;
  }

  ir::Kernel takeKernel() { return std::move(kernel_); }

  KernelInfo describe() {
    KernelInfo info{.range = {source_.range.begin, source_.signature.end}};
    rt::Signature& signature = info.signature;
    signature.name = kernel_.name;
    signature.file = printable(cx_.unit.source.name());
    signature.text = textOf(source_.signature);
    signature.dummies = kernel_.dummies;
    for (const syntax::Name& generic : source_.generics)
      signature.generics.emplace_back(generic.text);
    signature.leading = interface_.hasLeadingAxes;
    ir::SizeBuilder sizes(signature.sizes);
    for (std::size_t k = 0; k < axes_.size(); ++k) {
      const ir::Axis& axis = axes_[k];
      signature.axes.push_back({axis.index.name(), sizes.add(axis.begin),
                                axis.end ? sizes.add(axis.end) : rt::kNoSize, sizes.add(axis.step),
                                textOf(interface_.axes[k]->extent->range)});
    }
    for (std::size_t k = 0; k < parameterCount(); ++k) {
      signature.parameters.push_back(describeParameter(k, sizes));
    }
    for (const int result : interface_.results) {
      if (!scratch_.contains(static_cast<std::size_t>(result))) signature.results.push_back(result);
    }
    for (const syntax::Name& name : staticNames_) {
      info.statics.push_back({std::string(name.text), staticLeaves_.at(name.text)});
    }
    return info;
  }

 private:
  std::size_t parameterCount() const { return interface_.parameters.size(); }
  std::string textOf(SourceRange range) const { return syntax::onOneLine(cx_.unit.source, range); }

  void declareGenerics() {
    for (std::size_t k = 0; k < source_.generics.size(); ++k) {
      const MaybeType type = instance_ != nullptr ? instance_->generics[k] : MaybeType();
      cx_.scopes.declare(source_.generics[k],
                         {.kind = Symbol::Kind::Generic, .role = "a generic", .type = type});
    }
  }

  /// The value of a dummy or an integer input, which `leaf` reads from the call.
  Expr specialised(const syntax::Name& name, Expr leaf, rt::SizeNode node) {
    const auto found = std::ranges::find(staticNames_, name.text, &syntax::Name::text);
    if (found == staticNames_.end()) return leaf;
    staticLeaves_[name.text] = node;
    if (instance_ == nullptr) {
      cx_.undecided.mark(leaf);
      return leaf;
    }
    const std::int64_t value =
        instance_->statics[static_cast<std::size_t>(found - staticNames_.begin())];
    const Expr constant = cx_.exprs.integer(value, leaf.type());
    if (constant.integer() != value) {
      cx_.reporter.error("type-mismatch", found->range, "`{}` is {}, which cannot hold {}",
                         name.text, nameOf(leaf.type()), value);
    }
    kernel_.given.push_back(eq(leaf, constant));
    return constant;
  }

  void declareScalars() {
    for (std::size_t k = 0; k < parameterCount(); ++k) {
      const Interface::Parameter& parameter = interface_.parameters[k];
      const Variable& variable = parameter.variable();
      const MaybeType type = cx_.scopes.typeNamed(variable.type);
      views_.push_back(
          std::make_shared<ArrayView>(ArrayView{.id = static_cast<ir::ArrayId>(k),
                                                .type = type,
                                                .hasLeading = hasLeading(variable),
                                                .isWritable = parameter.output != nullptr}));
      kernel_.arrays.push_back(
          {.name = std::string(variable.name.text),
           .type = type.value_or(Type::Bool),
           .declaration = (parameter.output != nullptr ? *parameter.output : variable).name.range,
           .isOutput = parameter.output != nullptr,
           .isInPlace = parameter.output != nullptr && parameter.input != nullptr});
      if (!parameter.isScalarInput()) continue;
      Expr value = type ? cx_.exprs.scalar(static_cast<int>(k), *type) : Expr();
      if (parameter.isIntegerInput() || variable.type.text == "bool") {
        value = specialised(variable.name, value, {SizeOp::Scalar, static_cast<std::int64_t>(k)});
      }
      cx_.scopes.declare(variable.name, {Symbol::Kind::Value, "an input", {}, {value}});
    }
    for (const syntax::Name& name : interface_.dummies) {
      const int index = static_cast<int>(kernel_.dummies.size());
      kernel_.dummies.emplace_back(name.text);
      const Expr value =
          specialised(name, cx_.exprs.size(SizeOp::Dummy, index), {SizeOp::Dummy, index});
      cx_.scopes.declare(name, {Symbol::Kind::Value, "a dummy", {}, {value}});
    }
  }

  void checkStaticNames() {
    for (const syntax::Name& name : staticNames_) {
      if (staticLeaves_.contains(name.text)) continue;
      Diagnostic& error =
          cx_.reporter.error("invalid-attribute", name.range,
                             "`{}` is neither a dummy nor an integer or bool input", name.text);
      const std::vector<std::string_view> dummies(kernel_.dummies.begin(), kernel_.dummies.end());
      suggestSpelling(error, name.text, dummies);
    }
  }

  /// A size that the host can evaluate, or null.
  Expr hostSize(const syntax::Expr& node, std::string_view rule, bool isCount) {
    const Expr size = lowerSize(cx_, node, rule);
    if (size && !ir::isSizeExpr(size)) {
      cx_.reporter.error(rule, node.range, "a size may use only integer arithmetic");
    } else if (size && isCount && size.integer().value_or(0) < 0) {
      cx_.reporter.error(rule, node.range, "the size {} is negative", *size.integer());
    } else {
      return size;
    }
    return {};
  }

  void lowerAxes() {
    const Expr zero = cx_.exprs.integer(0), one = cx_.exprs.integer(1);
    std::vector<Expr> leading;
    if (leadingRank_ + interface_.axes.size() > kMaxRank) {
      cx_.reporter.pastLimit(source_.axes[0].range, "the kernel has {} axes, past the limit of {}",
                             leadingRank_ + interface_.axes.size(), kMaxRank);
    }
    for (std::size_t k = 0; k < leadingRank_; ++k) {
      leading.push_back(cx_.exprs.variable(fmt::format("lead{}", k), Type::Int64));
      kernel_.axes.push_back({leading.back(), zero,
                              cx_.exprs.size(SizeOp::Leading, static_cast<int>(k)), one,
                              ir::Marking::Parallel, source_.axes[0].range});
    }
    if (instance_ != nullptr) cx_.indexing.setLeading(std::move(leading));
    for (std::size_t k = 0; k < interface_.axes.size(); ++k) {
      const syntax::Axis& source = *interface_.axes[k];
      const Expr index = cx_.exprs.variable(std::string(interface_.axisNames[k].text), Type::Int64);
      ir::Axis axis{index, zero, {}, one, markingOf(source), source.range};
      if (instance_ != nullptr && !instance_->markings.empty() &&
          instance_->markings[k] != ir::Marking::None) {
        axis.marking = instance_->markings[k];
      }
      if (!interface_.invalidSizes.contains(source.extent) &&
          !interface_.dependentBounds.contains(source.extent))
        lowerBounds(*source.extent, axis);
      kernel_.axes.push_back(axis);
    }
    axes_ = kernel_.axes;
  }

  /// Axes whose bounds use each other become a nest, in a kernel that has no axes.
  void lowerAsNest() {
    if (!kernel_.attributes.block.empty()) {
      cx_.reporter.error("invalid-attribute", kernel_.attributes.blockRange,
                         "`@block` needs axes whose bounds do not use each other");
    }
    std::vector<NestAxis> axes;
    for (const ir::Axis& axis : std::exchange(kernel_.axes, {})) {
      NestAxis& added = axes.emplace_back(NestAxis{.axis = axis});
      if (axes.size() <= leadingRank_) continue;
      const std::size_t k = axes.size() - 1 - leadingRank_;
      const Node* extent = interface_.axes[k]->extent;
      added.name = interface_.axisNames[k];
      if (interface_.dependentBounds.contains(extent) && !interface_.invalidSizes.contains(extent))
        added.extent = extent;
    }
    lowerKernelAsNest(cx_, source_, std::move(axes));
  }

  void lowerBounds(const syntax::Expr& extent, ir::Axis& axis) {
    constexpr std::string_view kRule = "invalid-axis";
    if (extent.kind != ExprKind::Range) {
      // A `@static` value can make `n - 2` negative, which is an empty range as at run time.
      axis.end = hostSize(extent, kRule, instance_ == nullptr);
      return;
    }
    axis.begin = hostSize(extent[0], kRule, false);
    axis.end = hostSize(extent[1], kRule, false);
    checkDirection(cx_.reporter, extent, axis.begin, axis.end);
    if (extent.operands.size() < 3) return;
    axis.step = hostSize(extent[2], kRule, false);
    if (axis.step && axis.step.is(0)) {
      cx_.reporter.error("zero-step", extent[2].range, "the step of a range cannot be 0");
    }
  }

  void declareAxes() {
    for (std::size_t k = 0; k < interface_.axes.size(); ++k) {
      Symbol symbol{Symbol::Kind::Value, "an axis", {}, {kernel_.axes[leadingRank_ + k].index}};
      symbol.axis = static_cast<int>(k);
      cx_.scopes.declare(interface_.axisNames[k], std::move(symbol));
    }
  }

  /// Gives each dim that checking found to broadcast the extent of its axis, which bounds its
  /// index. The body still reads the array's own size.
  void stretchBroadcastDims(std::size_t k) {
    if (info_ == nullptr) return;
    const std::vector<rt::Dim>& dims = info_->signature.parameters[k].dims;
    const std::vector<rt::Axis>& axes = info_->signature.axes;
    const std::span<Expr> shape = std::span(kernel_.arrays[k].shape).last(dims.size());
    for (std::size_t dim = 0; dim < dims.size(); ++dim) {
      if (dims[dim].kind != rt::Dim::Kind::Broadcast) continue;
      const auto axis = std::ranges::find(axes, dims[dim].size, &rt::Axis::end) - axes.begin();
      shape[dim] = kernel_.axes[leadingRank_ + static_cast<std::size_t>(axis)].end;
    }
  }

  /// The input array that output `k` starts as a copy of.
  std::optional<std::size_t> copiedInput(std::size_t k) const {
    const Variable* output = interface_.parameters[k].output;
    if (output == nullptr || output->value == nullptr) return std::nullopt;
    for (std::size_t other = 0; other < source_.inputs.size(); ++other) {
      const Interface::Parameter& input = interface_.parameters[other];
      if (!input.isScalarInput() && isName(*output->value, input.input->name.text)) return other;
    }
    return std::nullopt;
  }

  /// The dim as written, except that a `:` of a copied input must equal the copy's dim.
  const syntax::Expr& effectiveDim(std::size_t k, std::size_t dim) const {
    const Nodes dims = dimsOf(interface_.parameters[k].variable());
    for (std::size_t other = 0; other < parameterCount(); ++other) {
      if (dims[dim]->kind != ExprKind::AnySize || copiedInput(other) != k) continue;
      const Nodes copy = dimsOf(*interface_.parameters[other].output);
      if (copy.size() == dims.size()) return *copy[dim];
    }
    return *dims[dim];
  }

  void lowerShape(std::size_t k) {
    const Variable& variable = interface_.parameters[k].variable();
    limitRank(variable, leadingRank_, cx_.reporter);
    std::vector<Expr>& shape = views_[k]->shape;
    for (std::size_t dim = 0; hasLeading(variable) && dim < leadingRank_; ++dim) {
      shape.push_back(kernel_.axes[dim].end);
    }
    for (std::size_t dim = 0; dim < dimsOf(variable).size(); ++dim) {
      const syntax::Expr& node = effectiveDim(k, dim);
      if (interface_.invalidSizes.contains(&node)) {
        shape.emplace_back();
      } else if (node.kind == ExprKind::AnySize) {
        shape.push_back(
            cx_.exprs.size(SizeOp::Extent, static_cast<int>(k), static_cast<int>(shape.size())));
      } else {
        shape.push_back(hostSize(node, "invalid-shape", true));
      }
    }
    kernel_.arrays[k].shape = shape;
    stretchBroadcastDims(k);
  }

  void declareArray(std::size_t k) {
    const Interface::Parameter& parameter = interface_.parameters[k];
    if (parameter.isScalarInput()) return;
    cx_.scopes.declare(parameter.variable().name,
                       {.kind = Symbol::Kind::Array,
                        .role = parameter.output != nullptr ? "an output" : "an input",
                        .array = views_[k]});
  }

  void lowerAttributes(std::size_t k) {
    const Interface::Parameter& parameter = interface_.parameters[k];
    ArrayAttributes attributes = attributesOf(cx_, parameter, *views_[k]);
    ir::Array& array = kernel_.arrays[k];
    array.unchecked = attributes.unchecked;
    if (attributes.scratch) scratch_.insert(k);
    if (!array.isOutput) {
      array.boundary = std::move(attributes.boundary);
      array.outside = attributes.outside;
    } else if (!attributes.boundary.empty()) {
      setModes(*views_[k], attributes);
    }
  }

  void lowerInitialValue(std::size_t k) {
    const Variable* output = interface_.parameters[k].output;
    if (output == nullptr || output->value == nullptr || kernel_.arrays[k].isInPlace) return;
    const syntax::Expr& node = *output->value;
    const ArrayView& view = *views_[k];
    const std::optional<std::size_t> input = copiedInput(k);
    if (!input) {
      const Expr initial = lowerFixedValue(
          cx_, node, view.type, "invalid-initial-value",
          "an initial value may use only literals, constants, dummies and scalar inputs");
      kernel_.arrays[k].initial = initial;
      return;
    }
    const ArrayView& original = *views_[*input];
    kernel_.arrays[k].copyOf = original.id;
    const auto isSameDim = [](Expr a, Expr b) { return !a || !b || a == b; };
    if (view.hasLeading != original.hasLeading ||
        !std::ranges::equal(view.shape, original.shape, isSameDim)) {
      cx_.reporter
          .error("shape-mismatch", node.range,
                 "`{}` cannot start as a copy of `{}`: their shapes differ", output->name.text,
                 node.word.text)
          .note(kernel_[original.id].declaration, "the input is declared here");
    } else if (original.type) {
      convertImplicitly(cx_.reporter, {cx_.exprs.integer(0, *original.type)}, view.type,
                        node.range);
    }
  }

  /// The axis that a `:` dim broadcasts along, or null.
  const ir::Axis* broadcastAxis(std::size_t k, std::size_t dim) const {
    const std::optional<int> sole = cx_.indexing.soleAxisOf(views_[k]->id, dim);
    if (!sole || !kernel_.arrays[k].boundary.empty()) return nullptr;
    const ir::Axis& axis = axes_[static_cast<std::size_t>(*sole)];
    return axis.begin.is(0) && axis.step.is(1) ? &axis : nullptr;
  }

  rt::Parameter describeParameter(std::size_t k, ir::SizeBuilder& sizes) const {
    const Interface::Parameter& source = interface_.parameters[k];
    const ir::Array& array = kernel_.arrays[k];
    rt::Parameter parameter{.name = array.name,
                            .type = views_[k]->type.value_or(Type::Float32),
                            .leading = views_[k]->hasLeading};
    parameter.role = array.isInPlace        ? rt::Role::InPlace
                     : scratch_.contains(k) ? rt::Role::Scratch
                     : array.isOutput       ? rt::Role::Output
                                            : rt::Role::Input;
    parameter.initialised = source.output != nullptr && source.output->value != nullptr;
    if (k < defaults_.size() && defaults_[k]) setDefault(parameter, defaults_[k].expr);
    const auto generic =
        std::ranges::find(source_.generics, source.variable().type.text, &syntax::Name::text);
    if (generic != source_.generics.end()) {
      parameter.generic = static_cast<int>(generic - source_.generics.begin());
    }
    for (std::size_t dim = 0; dim < array.shape.size(); ++dim) {
      const syntax::Expr& node = effectiveDim(k, dim);
      if (node.kind != ExprKind::AnySize) {
        parameter.dims.push_back(
            {rt::Dim::Kind::Exact, sizes.add(array.shape[dim]), textOf(node.range)});
      } else if (const ir::Axis* axis = broadcastAxis(k, dim)) {
        parameter.dims.push_back({rt::Dim::Kind::Broadcast, sizes.add(axis->end), ":"});
      } else {
        parameter.dims.push_back({rt::Dim::Kind::Any, rt::kNoSize, ":"});
      }
    }
    return parameter;
  }

  const syntax::Kernel& source_;
  const KernelInfo* info_;
  const Instance* instance_;
  std::size_t leadingRank_;
  Interface interface_;
  std::vector<syntax::Name> staticNames_;

  ir::Kernel kernel_;
  Context cx_;
  std::vector<ir::Axis> axes_;  ///< One whose bounds use another has no end.
  std::vector<std::shared_ptr<ArrayView>> views_;
  std::unordered_map<std::string_view, rt::SizeNode> staticLeaves_;
  std::set<std::size_t> scratch_;
  std::vector<Value> defaults_;  ///< One for each input.
};

}  // namespace

KernelInfo checkKernel(Unit& unit, const syntax::Kernel& kernel) {
  KernelLowering lowering(unit, kernel, nullptr, nullptr);
  lowering.run();
  return unit.reporter.errorCount() == 0 ? lowering.describe() : KernelInfo{};
}

ir::Kernel lowerKernel(Unit& unit, const syntax::Kernel& kernel, const KernelInfo& info,
                       const Instance& instance) {
  const rt::Signature& signature = info.signature;
  invariant(instance.generics.size() == signature.generics.size() &&
                instance.statics.size() == info.statics.size() && instance.leadingRank >= 0 &&
                (signature.leading || instance.leadingRank == 0) &&
                (instance.markings.empty() || instance.markings.size() == signature.axes.size()),
            "an instance does not fit its kernel");
  KernelLowering lowering(unit, kernel, &info, &instance);
  lowering.run();
  return lowering.takeKernel();
}

ir::Kernel lowerCallee(Unit& unit, const syntax::Kernel& kernel, const Instance& instance) {
  KernelLowering lowering(unit, kernel, nullptr, &instance);
  lowering.run();
  return lowering.takeKernel();
}

}  // namespace ndk::sema

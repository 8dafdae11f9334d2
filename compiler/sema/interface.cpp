#include "compiler/sema/interface.h"

#include <algorithm>

#include "compiler/sema/shapes.h"
#include "compiler/support/limits.h"
#include "compiler/syntax/scanner.h"

namespace ndk::sema {
namespace {

using syntax::ExprKind;
using syntax::Variable;

constexpr std::array<std::string_view, kMaxRank> kDefaultAxisNames = {
    "i0", "i1", "i2",  "i3",  "i4",  "i5",  "i6",  "i7",
    "i8", "i9", "i10", "i11", "i12", "i13", "i14", "i15"};

bool isSameType(const syntax::Name& a, const syntax::Name& b) {
  return a.text == b.text || (syntax::builtinType(a.text) &&
                              syntax::builtinType(a.text) == syntax::builtinType(b.text));
}

class InterfaceReader {
 public:
  InterfaceReader(const syntax::Kernel& kernel, Unit& unit)
      : kernel_(kernel), unit_(unit), reporter_(unit.reporter) {}

  Interface read() {
    for (const Variable& input : kernel_.inputs) addInput(input);
    for (const Variable& output : kernel_.outputs) addOutput(output);
    for (const syntax::Axis& axis : kernel_.axes) addAxis(axis);
    checkLeading();
    for (const Interface::Parameter& parameter : result_.parameters) {
      for (const syntax::Expr* dim : parameter.variable().shape) findDummies(*dim, "invalid-shape");
    }
    for (; earlierAxes_ < result_.axes.size(); ++earlierAxes_)
      findDummies(*result_.axes[earlierAxes_]->extent, "invalid-axis");
    return std::move(result_);
  }

 private:
  Interface::Parameter* parameterNamed(std::string_view name) {
    const auto found = std::ranges::find_if(
        result_.parameters, [&](const auto& one) { return one.variable().name.text == name; });
    return found == result_.parameters.end() ? nullptr : &*found;
  }

  void add(Interface::Parameter parameter) {
    const Variable& variable = parameter.variable();
    if (result_.parameters.size() == kMaxParameters) {
      reporter_.pastLimit(variable.name.range, "the kernel is past the limit of {} parameters",
                          kMaxParameters);
    }
    if (variable.isReference) {
      reporter_.error("syntax", variable.name.range, "only a func's parameter can be marked `&`")
          .hint("a kernel writes its outputs, which come first in its signature");
    }
    limitRank(variable, 0, reporter_);
    result_.parameters.push_back(parameter);
  }

  void addInput(const Variable& input) {
    if (input.value != nullptr && (!input.shape.empty() || isInPlace(kernel_, input))) {
      reporter_.error("invalid-initial-value", input.value->range,
                      "only a scalar input that is not updated in place has a default value");
    }
    add({.input = &input});
  }

  void addOutput(const Variable& output) {
    for (const syntax::Expr* dim : output.shape) {
      if (dim->kind != ExprKind::AnySize) continue;
      reporter_.error("invalid-shape", dim->range, "`:` is for inputs only")
          .hint("name the size with a dummy, such as `n`");
    }
    Interface::Parameter* twin = parameterNamed(output.name.text);
    if (twin == nullptr || twin->output != nullptr) {
      add({.output = &output});
      twin = &result_.parameters.back();
    } else {
      twin->output = &output;
      checkInPlace(*twin->input, output);
    }
    result_.results.push_back(static_cast<int>(twin - result_.parameters.data()));
  }

  void checkInPlace(const Variable& input, const Variable& output) {
    const auto isSameDim = [](const auto* a, const auto* b) { return isSameExpr(*a, *b); };
    const bool typesAgree = isSameType(input.type, output.type);
    if (!typesAgree || !std::ranges::equal(input.shape, output.shape, isSameDim)) {
      reporter_
          .error("in-place-mismatch", output.name.range,
                 "`{}` is both an input and an output, but with different {}", output.name.text,
                 typesAgree ? "shapes" : "types")
          .note(input.name.range, "the input is declared here")
          .hint("declare both alike to update it in place, or rename one");
    }
    if (output.value != nullptr) {
      reporter_.error("invalid-initial-value", output.value->range,
                      "`{}` is updated in place, so it starts with the caller's values",
                      output.name.text);
    }
  }

  void addAxis(const syntax::Axis& axis) {
    if (axis.extent->kind == ExprKind::Ellipsis) {
      if (&axis != kernel_.axes.data() || !axis.name.text.empty() ||
          axis.marking.text == "serial") {
        reporter_.error("ellipsis", axis.range,
                        "`...` comes first among the axes, parallel and unnamed");
      }
      result_.hasLeadingAxes = true;
      return;
    }
    if (result_.axes.size() == kMaxRank) {
      reporter_.pastLimit(axis.range, "the kernel is past the limit of {} axes", kMaxRank);
    }
    if (axis.extent->kind == ExprKind::AnySize) {
      reporter_.error("invalid-axis", axis.range, "an axis needs an extent, not `:`")
          .hint("write a dummy, such as `n`: the `:` dims that the axis indexes will bind it");
      result_.invalidSizes.insert(axis.extent);
    }
    const syntax::Name fallback{kDefaultAxisNames[result_.axes.size()], axis.range};
    result_.axisNames.push_back(axis.name.text.empty() ? fallback : axis.name);
    result_.axes.push_back(&axis);
  }

  void checkLeading() {
    const auto leading = std::ranges::find_if(
        result_.parameters, [](const auto& one) { return hasLeading(one.variable()); });
    const bool isInShapes = leading != result_.parameters.end();
    if (isInShapes && !result_.hasLeadingAxes) {
      reporter_.error("ellipsis", leading->variable().shape[0]->range,
                      "`{}` has `...` in its shape, so the axes must start with `...` too",
                      leading->variable().name.text);
    } else if (!isInShapes && result_.hasLeadingAxes) {
      reporter_.error("ellipsis", kernel_.axes[0].range, "no array has `...` in its shape");
    }
  }

  /// Why `name` cannot be in a size, or nothing.
  std::string_view objectionTo(std::string_view name) {
    const auto isNamed = [&](const syntax::Name& one) { return one.text == name; };
    if (const Interface::Parameter* parameter = parameterNamed(name)) {
      if (parameter->isIntegerInput()) return "";
      if (parameter->output != nullptr) return "an output";
      return parameter->isScalarInput() ? "not an integer" : "an array";
    }
    if (std::ranges::any_of(result_.axisNames, isNamed)) return "an axis";
    return std::ranges::any_of(kernel_.generics, isNamed) ? "a type" : "";
  }

  void findDummies(const syntax::Expr& size, std::string_view rule) {
    forEachValueName(size, [&](const syntax::Name& name) {
      if (parameterNamed(name.text) == nullptr && objectionTo(name.text).empty() &&
          !unit_.constants.contains(name.text) && dummies_.insert(name.text).second) {
        result_.dummies.push_back(name);
      }
    });
    checkNames(size, size, rule);
  }

  void checkNames(const syntax::Expr& size, const syntax::Expr& node, std::string_view rule) {
    for (const syntax::Expr* operand : node.operands) checkNames(size, *operand, rule);
    const std::string_view objection =
        node.kind == ExprKind::Name ? objectionTo(node.word.text) : "";
    const auto earlier = std::span(result_.axisNames).first(earlierAxes_);
    if (objection == "an axis" &&
        std::ranges::count(earlier, node.word.text, &syntax::Name::text) != 0) {
      result_.dependentBounds.insert(&size);
    } else if (!objection.empty()) {
      refuseInSize(size, node.word, objection, rule);
    }
  }

  [[gnu::noinline]] void refuseInSize(const syntax::Expr& size, const syntax::Name& name,
                                      std::string_view objection, std::string_view rule) {
    result_.invalidSizes.insert(&size);
    reporter_.error(rule, name.range, "a size cannot use `{}`, which is {}", name.text, objection)
        .hint(objection == "an axis" ? "only the bounds of a later axis may use it"
              : objection == "an array"
                  ? "name its dim with a dummy, as in `float32[n] x`, and use that"
                  : "a size may use dummies, constants and integer scalar inputs");
  }

  const syntax::Kernel& kernel_;
  Unit& unit_;
  Reporter& reporter_;
  Interface result_;
  Names dummies_;
  std::size_t earlierAxes_ = 0;  ///< Those that the size being checked may use.
};

}  // namespace

bool Interface::Parameter::isIntegerInput() const {
  return isScalarInput() && isInteger(syntax::builtinType(input->type.text).value_or(Type::Bool));
}

Interface readInterface(const syntax::Kernel& kernel, Unit& unit) {
  return InterfaceReader(kernel, unit).read();
}

std::string kernelName(const syntax::Kernel& kernel, const SourceFile& source) {
  if (!kernel.name.text.empty()) return std::string(kernel.name.text);
  std::string_view stem = source.name();
  stem.remove_prefix(stem.find_last_of('/') + 1);
  stem = stem.substr(0, stem.find_last_of('.'));
  // Each run of other characters becomes one underscore, or none at either end.
  std::string name;
  bool isAfterGap = false;
  for (const char c : stem) {
    if (syntax::isWordCharacter(c)) name.append(isAfterGap && !name.empty() ? "_" : "") += c;
    isAfterGap = !syntax::isWordCharacter(c);
  }
  if (name.empty()) return "kernel";
  return syntax::isDigit(name[0]) ? "_" + name : name;
}

}  // namespace ndk::sema

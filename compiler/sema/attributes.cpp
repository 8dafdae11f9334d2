#include "compiler/sema/attributes.h"

#include <algorithm>

#include "compiler/sema/array_value.h"
#include "compiler/sema/fixed_values.h"
#include "compiler/sema/hints.h"
#include "compiler/sema/shapes.h"
#include "compiler/support/text.h"

namespace ndk::sema {
namespace {

using ir::Boundary;
using syntax::Attribute;
using syntax::ExprKind;

constexpr std::string_view kRule = "invalid-attribute";
/// In the order of `ir::Boundary`, after `None`.
constexpr std::array<std::string_view, 5> kModes = {"constant", "nearest", "wrap", "reflect",
                                                    "mirror"};
constexpr std::array<std::string_view, 8> kOnArrays = {
    "constant", "nearest", "wrap", "reflect", "mirror", "boundary", "scratch", "unchecked"};
constexpr std::array<std::string_view, 5> kOnKernels = {"strict", "fast", "unchecked", "static",
                                                        "block"};

bool contains(std::span<const std::string_view> names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

Boundary modeNamed(std::string_view name) {
  const auto* found = std::ranges::find(kModes, name);
  return found == kModes.end() ? Boundary::None : static_cast<Boundary>(found - kModes.begin() + 1);
}

void refuseUnknown(const Attribute& attribute, bool onKernel, Reporter& reporter) {
  const std::string_view name = attribute.name.text;
  if (onKernel ? contains(kOnArrays, name) : contains(kOnKernels, name)) {
    reporter
        .error(kRule, attribute.range, "`@{}` belongs to {}", name,
               onKernel ? "an array" : "a kernel")
        .hint(onKernel ? "write it after the array's name"
                       : "write it after the inputs, before the colon");
    return;
  }
  Diagnostic& error = reporter.error(kRule, attribute.range, "unknown attribute `@{}`", name);
  if (onKernel ? suggestSpelling(error, name, kOnKernels)
               : suggestSpelling(error, name, kOnArrays)) {
    return;
  }
  error.hint(onKernel ? "a kernel takes `@strict`, `@fast`, `@unchecked`, `@static` and `@block`"
                      : "the boundary modes are `@nearest`, `@wrap`, `@reflect`, `@mirror` and "
                        "`@constant(v)`");
}

/// For an attribute that takes no arguments.
bool flag(const Attribute& attribute, Reporter& reporter) {
  if (!attribute.arguments.empty()) {
    reporter.error(kRule, attribute.range, "`@{}` takes no arguments", attribute.name.text);
  }
  return true;
}

class BoundaryReader {
 public:
  BoundaryReader(Context& cx, const ArrayView& view, ArrayAttributes& result)
      : cx_(cx), view_(view), result_(result) {}

  void read(const Attribute& attribute, std::size_t dims) {
    if (attribute.name.text != "boundary") {
      result_.boundary.assign(view_.shape.size(), mode(attribute.name, attribute.arguments));
      return;
    }
    if (attribute.arguments.size() != dims) {
      cx_.reporter.error(kRule, attribute.range,
                         "`@boundary` needs {}, one for each dim, but has {}",
                         counted(dims, "mode"), attribute.arguments.size());
      return;
    }
    // Leading indices are always in range, so their mode does not matter.
    result_.boundary.assign(view_.shape.size() - dims, Boundary::Nearest);
    for (const syntax::Expr* argument : attribute.arguments) {
      const Application form = flatten(*argument);
      const std::string_view name = form.base->kind == ExprKind::Name ? form.base->word.text : "";
      result_.boundary.push_back(mode({name, argument->range}, form.arguments));
    }
  }

 private:
  Boundary mode(const syntax::Name& name, Nodes arguments) {
    const Boundary named = modeNamed(name.text);
    if (named == Boundary::None) {
      cx_.reporter.error(kRule, name.range, "this is not a boundary mode")
          .hint("the modes are `nearest`, `wrap`, `reflect`, `mirror` and `constant(v)`");
      return Boundary::Nearest;
    }
    if (arguments.size() > (named == Boundary::Constant ? 1U : 0U)) {
      cx_.reporter.error(kRule, name.range, "the mode `{}` takes {}", name.text,
                         named == Boundary::Constant ? "one value" : "no value");
    } else if (named == Boundary::Constant) {
      readOutside(name, arguments);
    }
    return named;
  }

  void readOutside(const syntax::Name& name, Nodes arguments) {
    static const syntax::Expr kZero{.kind = ExprKind::Number};
    const Expr outside = lowerFixedValue(
        cx_, arguments.empty() ? kZero : *arguments[0], view_.type, kRule,
        "the value outside an array may use only literals, constants, dummies and scalar inputs");
    if (outside && result_.outside && outside != result_.outside) {
      cx_.reporter.error(kRule, name.range, "an array has one value outside it, for all its dims");
    }
    result_.outside = outside;
  }

  Context& cx_;
  const ArrayView& view_;
  ArrayAttributes& result_;
};

std::vector<int> readBlock(Context& cx, const Attribute& attribute) {
  constexpr std::int64_t kMaxThreads = 1024;
  if (attribute.arguments.empty()) {
    cx.reporter.error(kRule, attribute.range, "`@block` takes one number for each parallel axis");
  }
  std::vector<int> block;
  std::int64_t threads = 1;
  for (const syntax::Expr* argument : attribute.arguments) {
    const std::int64_t count = lowerConstantInteger(cx, *argument, "a block's size").value_or(1);
    if (count < 1 || count > kMaxThreads / threads) {
      cx.reporter.error(kRule, attribute.range, "a block has from 1 to {} threads", kMaxThreads);
      return {};
    }
    threads *= count;
    block.push_back(static_cast<int>(count));
  }
  return block;
}

void checkStatic(const Attribute& attribute, Reporter& reporter) {
  const auto isName = [](const syntax::Expr* node) { return node->kind == ExprKind::Name; };
  if (attribute.arguments.empty() || !std::ranges::all_of(attribute.arguments, isName)) {
    reporter.error(kRule, attribute.range,
                   "`@static` takes the names of dummies or integer inputs");
  }
}

}  // namespace

ArrayAttributes readAttributes(Context& cx, const syntax::Variable& variable, Owner owner,
                               const ArrayView& view) {
  ArrayAttributes result;
  const std::size_t rank = owner == Owner::Local ? view.shape.size() : dimsOf(variable).size();
  for (const Attribute& attribute : variable.attributes) {
    const std::string_view name = attribute.name.text;
    const auto refuse = [&](std::string_view why) {
      cx.reporter.error(kRule, attribute.range, "`{}` cannot take `@{}`: {}", variable.name.text,
                        name, why);
    };
    if (!contains(kOnArrays, name)) {
      refuseUnknown(attribute, false, cx.reporter);
    } else if (name == "unchecked") {
      if (owner >= Owner::FuncParameter) refuse("put it on the kernel, or on the kernel's array");
      result.unchecked = flag(attribute, cx.reporter);
    } else if (name == "scratch") {
      if (owner != Owner::Output) refuse("only an output that is not in place can");
      result.scratch = flag(attribute, cx.reporter);
    } else if (variable.isReference) {
      refuse("a func's reference keeps the mode of what it is given");
    } else if (rank == 0) {
      refuse("it has no dim to index");
    } else if (!result.boundary.empty()) {
      refuse("it has a mode already; `@boundary(wrap, nearest)` gives one for each dim");
    } else {
      BoundaryReader(cx, view, result).read(attribute, rank);
    }
  }
  return result;
}

ArrayAttributes attributesOf(Context& cx, const Interface::Parameter& parameter,
                             const ArrayView& view) {
  if (parameter.output == nullptr) return readAttributes(cx, *parameter.input, Owner::Input, view);
  if (parameter.input == nullptr) return readAttributes(cx, *parameter.output, Owner::Output, view);
  ArrayAttributes first = readAttributes(cx, *parameter.input, Owner::InPlace, view);
  ArrayAttributes second = readAttributes(cx, *parameter.output, Owner::InPlace, view);
  if (first.boundary.empty()) std::swap(first, second);
  if (!second.boundary.empty() &&
      (first.boundary != second.boundary || first.outside != second.outside)) {
    cx.reporter
        .error(kRule, parameter.output->name.range,
               "`{}` has different boundary modes as an input and as an output",
               parameter.output->name.text)
        .note(parameter.input->name.range, "the input is declared here");
  }
  first.unchecked |= second.unchecked;
  return first;
}

void setModes(ArrayView& view, const ArrayAttributes& attributes) {
  // A site's modes are about a whole array, with a value outside that is fixed for the call.
  const bool isSpelledOut = view.parent || view.table || !isKnown(view.shape) ||
                            (attributes.outside && !attributes.outside.isLaunchInvariant());
  view.boundary = isSpelledOut ? attributes.boundary : std::vector<Boundary>();
  view.outside = attributes.outside;
  view.modes = isSpelledOut ? ir::Modes() : ir::Modes{attributes.boundary, attributes.outside};
}

KernelAttributes readAttributes(Context& cx, const syntax::Kernel& kernel) {
  KernelAttributes result;
  Names seen;
  for (const Attribute& attribute : kernel.attributes) {
    const std::string_view name = attribute.name.text;
    if (!contains(kOnKernels, name)) {
      refuseUnknown(attribute, true, cx.reporter);
    } else if (name == "static") {
      checkStatic(attribute, cx.reporter);
    } else if (!seen.insert(name).second) {
      cx.reporter.error(kRule, attribute.range, "`@{}` is given twice", name);
    } else if (name == "block") {
      result.lowered.block = readBlock(cx, attribute);
      result.lowered.blockRange = attribute.range;
    } else if (name == "unchecked") {
      result.unchecked = flag(attribute, cx.reporter);
    } else if (result.lowered.strict || result.lowered.fast) {
      cx.reporter.error(kRule, attribute.range, "a kernel cannot be both `@strict` and `@fast`");
    } else {
      (name == "strict" ? result.lowered.strict : result.lowered.fast) =
          flag(attribute, cx.reporter);
    }
  }
  return result;
}

std::vector<syntax::Name> staticNames(const syntax::Kernel& kernel) {
  std::vector<syntax::Name> names;
  Names seen;
  for (const Attribute& attribute : kernel.attributes) {
    if (attribute.name.text != "static") continue;
    for (const syntax::Expr* argument : attribute.arguments) {
      if (argument->kind == ExprKind::Name && seen.insert(argument->word.text).second) {
        names.push_back(argument->word);
      }
    }
  }
  return names;
}

}  // namespace ndk::sema

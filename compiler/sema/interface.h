#pragma once

#include <string>
#include <vector>

#include "compiler/sema/unit.h"

namespace ndk::sema {

/// The names that a kernel's signature declares, in the order of its `rt::Signature`.
struct Interface {
  struct Parameter {
    const syntax::Variable* input = nullptr;
    const syntax::Variable* output = nullptr;  ///< One that is in place has both.

    const syntax::Variable& variable() const { return input != nullptr ? *input : *output; }
    bool isScalarInput() const { return output == nullptr && input->shape.empty(); }
    /// True if it can be part of a size.
    bool isIntegerInput() const;
  };

  std::vector<Parameter> parameters;
  std::vector<int> results;  ///< Scratch outputs included.
  std::vector<syntax::Name> dummies;
  std::vector<const syntax::Axis*> axes;  ///< Without `...`.
  std::vector<syntax::Name> axisNames;
  bool hasLeadingAxes = false;
  /// The dims and ranges that use a name which no size may use. That has been reported.
  std::unordered_set<const syntax::Expr*> invalidSizes;
  /// The ranges that use an earlier axis.
  std::unordered_set<const syntax::Expr*> dependentBounds;
};

/// Reports what is wrong with the signature's form, short of evaluating anything.
Interface readInterface(const syntax::Kernel& kernel, Unit& unit);

/// The kernel's name, or the stem of its file made into an identifier.
std::string kernelName(const syntax::Kernel& kernel, const SourceFile& source);

}  // namespace ndk::sema

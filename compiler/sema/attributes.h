#pragma once

#include <vector>

#include "compiler/sema/context.h"
#include "compiler/sema/interface.h"

namespace ndk::sema {

enum class Owner : std::uint8_t { Input, InPlace, Output, FuncParameter, Local };

struct ArrayAttributes {
  bool unchecked = false;
  bool scratch = false;
  std::vector<ir::Boundary> boundary;  ///< Empty, or one for each dim, leading ones included.
  Expr outside;
};

/// Reads the attributes of `variable`, which `view` describes.
ArrayAttributes readAttributes(Context& cx, const syntax::Variable& variable, Owner owner,
                               const ArrayView& view);

/// Those of a kernel's parameter, from either side of the signature.
ArrayAttributes attributesOf(Context& cx, const Interface::Parameter& parameter,
                             const ArrayView& view);

/// Gives `view` these modes, or none, in place of any that its array has.
void setModes(ArrayView& view, const ArrayAttributes& attributes);

struct KernelAttributes {
  ir::Attributes lowered;
  bool unchecked = false;
};

KernelAttributes readAttributes(Context& cx, const syntax::Kernel& kernel);

/// The names under `@static`, which are needed before anything can be evaluated.
std::vector<syntax::Name> staticNames(const syntax::Kernel& kernel);

}  // namespace ndk::sema

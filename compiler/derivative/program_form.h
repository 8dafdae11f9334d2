#pragma once

#include "compiler/analysis/safety/facts.h"
#include "compiler/derivative/draft.h"

namespace ndk::derivative {

/// Makes a kernel with no axes, whose nests have only parallel axes and whose sites hold all the
/// boundary modes. `facts` are those of the kernel as it was.
///
///     axis serial t, i         for t
///     u(t, i) = ...              nest i: u(t, i) = ...
void makeProgramForm(Draft& draft, const safety::Facts& facts);

/// Makes plain loops of the axes of `nest` for which `isSerial` holds, inside the others if their
/// bounds allow. Returns false if they do not, and changes nothing.
bool moveAxesInside(Draft& draft, ir::Stmt& nest,
                    const std::function<bool(const ir::Stmt&)>& isSerial);

/// Gives the kernel the parameters of its new signature. Its outputs become locals, with statements
/// for their initial values.
void takeSignature(Draft& draft, const rt::Signature& original);

}  // namespace ndk::derivative

#pragma once

#include "compiler/analysis/safety/accesses.h"
#include "compiler/analysis/safety/facts.h"
#include "compiler/support/diagnostics.h"

namespace ndk::safety {

/// Assigns the axes of each nest, reports its races and finds the accumulations that contend in it,
/// by taking it as a kernel of its own. Also finds the plain loops whose iterations are
/// independent.
void assignNests(const ir::Kernel& kernel, const Accesses& accesses, const SourceFile& file,
                 Facts& facts, Diagnostics& diagnostics);

/// Sets `wasSerial` on each axis of `kernel`, or of a nest in it, that is serial in `original`.
void keepSerialAxes(ir::Kernel original, ir::Kernel& kernel, const SourceFile& file);

/// Moves the axes that were found to be serial outside the other axes of their nests.
void putSerialAxesFirst(ir::Kernel& kernel, const Facts& facts);

}  // namespace ndk::safety

#pragma once

#include "compiler/analysis/safety/facts.h"
#include "compiler/analysis/safety/model.h"
#include "compiler/support/diagnostics.h"

namespace ndk::safety {

/// Assigns the axes of the kernel and of each nest, reports their races and finds the accumulations
/// that contend. Also finds the plain loops whose iterations are independent.
Facts assignAllAxes(Models& models, const SourceFile& file, Diagnostics& diagnostics);

/// Where in the source the axes stand that are serial in `kernel`, or in one of its nests.
SourceOffsets serialAxisOffsets(ir::Kernel kernel, const SourceFile& file);
/// Sets `wasSerial` on each axis of `kernel`, or of a nest in it, that stands at one of `offsets`.
void keepSerialAxes(const SourceOffsets& offsets, ir::Kernel& kernel);

/// Moves the axes that were found to be serial outside the other axes of their nests.
void putSerialAxesFirst(ir::Kernel& kernel, const Facts& facts);

}  // namespace ndk::safety

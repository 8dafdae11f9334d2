#pragma once

#include "compiler/derivative/draft.h"

/// The last passes, which make a valid kernel of a draft.
namespace ndk::derivative {

/// Makes the seeds and the results of the tangents of the inputs and outputs.
void bindParameters(Draft& draft);

/// Writes out the boundary modes of additions, and makes stores of those that find zeros.
void finishAdditions(Draft& draft);

/// Of a local that is used only in part, clears just that part.
void clearUsedParts(Draft& draft);
/// Gives each statement its own site, variables, labels and local array.
void separateCopies(Draft& draft);

}  // namespace ndk::derivative

#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Makes the program of a part that is a time loop. Tiles overlap, so a pass reads each field from
/// one array and writes it to another.
///
///     for t in 0:steps              repeat pass in 2 * ceil(steps / 16), swapping u and u.1
///       nest i: v(i) = f(u)           stage [tile in ceil(n / 240)]
///       swap u, v                       load 256 cells of u; take up to 8 steps; store 240 to u.1
void makeTiles(Workspace& work, ir::Program& program);

}  // namespace ndk::middle

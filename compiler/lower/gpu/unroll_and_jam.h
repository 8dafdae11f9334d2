#pragma once

#include "compiler/lower/gpu/launch.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Turns the code of one item into that of one thread, with all the items of its tile interleaved.
///
/// At the end of an axis there are two ways. A thread that must stay in step with others, or whose
/// items are far apart, repeats the last item with its effects masked. Any other runs what is left
/// of its tile in a loop.
void unrollAndJam(Workspace& work, GpuLaunch& launch);

}  // namespace ndk::middle

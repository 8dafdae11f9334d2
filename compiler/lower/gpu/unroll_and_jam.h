#pragma once

#include "compiler/lower/gpu/launch.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Turns the code of one item into that of one thread, with all the items of its tile interleaved.
/// No axes are left.
///
/// At the end of an axis there are two ways. A thread that must stay in step with others, or whose
/// items are far apart, repeats the last item with its effects masked. Any other runs what is left
/// of its tile in a loop.
///
///     x.1 = x(i)         if (i_packet + 1) * 4 <= n
///     y(i) = 2 * x.1       x.1 = x(i_packet * 4) ... x.4 = x(i_packet * 4 + 3)
///                          y(i_packet * 4) = 2 * x.1 ...
///                        else
///                          for i_element in 0:4 ...
void unrollAndJam(Workspace& work, GpuLaunch& launch);

}  // namespace ndk::middle

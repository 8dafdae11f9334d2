#pragma once

#include "compiler/lower/gpu/launch.h"
#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Numbers the threads and blocks of the schedule. The definitions stay in `launch.map` until
/// `makeGrid`, and the body is still that of one item.
///
///     stage [i in n]        stage [i in n, i_repeat in 1, i_element in 4]
///       y(i) = 2 * x(i)       i_packet = block[0] * 256 + thread
///                             y(i) = 2 * x(i)
void mapThreads(Workspace& work, GpuLaunch& launch);

}  // namespace ndk::middle

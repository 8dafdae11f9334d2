#pragma once

#include "compiler/schedule/gpu/thread_map.h"

namespace ndk::schedule {

/// Turns the code of one item into that of one thread, with all the items of its tile interleaved.
///
/// At the end of an axis there are two ways. A thread that must stay in step with others, or whose
/// items are far apart, repeats the last item with its effects masked. Any other runs what is left
/// of its tile in a loop.
ir::Block tileItems(Workspace& work, const Nest& nest, const GpuPlan& plan, const ThreadMap& map);

}  // namespace ndk::schedule

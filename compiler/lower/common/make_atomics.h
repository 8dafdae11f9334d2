#pragma once

#include "compiler/variant/workspace.h"

namespace ndk::middle {

/// Makes an atomic of each accumulation that still contends, and of each `GroupScan` that is left.
///
///     accumulate add y(k), e @contends    atomic add y(k), e
void makeAtomics(Workspace& work, Stage& stage);

}  // namespace ndk::middle

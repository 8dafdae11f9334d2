#pragma once

#include "compiler/derivative/draft.h"

namespace ndk::derivative {

/// Leaves only control that can be run backwards. A `For` steps by 1 or -1, and a branch that only
/// assigns becomes selects. The only `Exit` left is that of a loop which is alone in its scope. It
/// comes last in the body, or before anything that has an effect.
///
///     scope L0                 var left = false
///       loop                   scope L1
///         A                      loop
///         if c: exit L0            left = false; A
///         B                        if c: left = true
///                                  if !left: B
///                                  if left: exit L1
void simplifyControl(Draft& draft);

}  // namespace ndk::derivative

#pragma once

#include "runtime/exec/plan.h"

namespace ndk::rt {

/// Carries out a plan whose slots hold the addresses and scalars that `call` passes.
void execute(const Signature& signature, Plan& plan, const Call& call);

}  // namespace ndk::rt

#pragma once

#include "compiler/sema/frontend.h"
#include "runtime/bind/binding.h"

namespace ndk::driver {

enum class Sizing : std::uint8_t { Round, Odd };

/// `given`, with large contiguous arrays for whatever it leaves open, on a machine that is always
/// the same: a GPU of 132 multiprocessors, or 16 threads. Throws `ArgumentError`.
rt::Binding likelyCall(const sema::KernelInfo& kernel, const rt::Call& given, rt::Target target,
                       Sizing sizing = Sizing::Round, int leadingRank = 1);

/// Round calls that are longer, shorter or thinner than the likely one; the longest come first.
std::vector<rt::Binding> callsOfOtherSizes(const sema::KernelInfo& kernel, const rt::Call& given,
                                           int leadingRank);

/// `call`, with each input that may be broadcast as a single row, and as a single column.
std::vector<rt::Binding> broadcastingCalls(const rt::Signature& signature, const rt::Binding& call);

/// The dummies, generics and leading dims of a call, such as "n=4 m=5 T=float32".
std::string describeCall(const rt::Signature& signature, const rt::CallFacts& call);

}  // namespace ndk::driver

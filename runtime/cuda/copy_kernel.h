#pragma once

#include <cstdint>

#include "runtime/support/types.h"

/// The kernel that copies between strided arrays on a GPU. It is written in PTX, as the runtime has
/// no compiler.
namespace ndk::rt::cuda {

/// Its one parameter. Strides are in bytes, and dim 0 varies fastest.
struct CopyArguments {
  struct Dim {
    std::int64_t extent;
    std::int64_t toStride;
    std::int64_t fromStride;
  };

  void* to;
  const void* from;
  std::int64_t count;
  std::int64_t rank;
  std::int64_t unit;  ///< The bytes that each of the `count` moves carries: 1, 2, 4 or 8.
  Dim dims[kMaxRank + 1];
};
static_assert(sizeof(CopyArguments) == 448);

constexpr const char* kCopyKernelName = "ndk_copy_strided";

constexpr const char* kCopyKernel = R"ptx(
.version 6.3
.target sm_60
.address_size 64

.visible .entry ndk_copy_strided(.param .align 8 .b8 arguments[448])
{
  .reg .pred %p;
  .reg .b16 %half;
  .reg .b32 %word, %block, %threads, %thread, %blocks;
  .reg .b64 %item, %step, %count, %rank, %unit, %to, %from, %rest, %next, %left, %dim;
  .reg .b64 %extent, %index, %stride, %double;

  mov.u32 %block, %ctaid.x;
  mov.u32 %threads, %ntid.x;
  mov.u32 %thread, %tid.x;
  mov.u32 %blocks, %nctaid.x;
  cvt.u64.u32 %item, %thread;
  mad.wide.u32 %item, %block, %threads, %item;
  mul.wide.u32 %step, %blocks, %threads;
  ld.param.u64 %count, [arguments+16];
  ld.param.u64 %rank, [arguments+24];
  ld.param.u64 %unit, [arguments+32];

NEXT_ITEM:
  setp.ge.u64 %p, %item, %count;
  @%p ret;
  ld.param.u64 %to, [arguments];
  ld.param.u64 %from, [arguments+8];
  mov.u64 %rest, %item;
  mov.u64 %left, %rank;
  mov.u64 %dim, arguments;

NEXT_DIM:
  ld.param.u64 %extent, [%dim+40];
  div.u64 %next, %rest, %extent;
  mul.lo.u64 %index, %next, %extent;
  sub.u64 %index, %rest, %index;
  mov.u64 %rest, %next;
  ld.param.u64 %stride, [%dim+48];
  mad.lo.u64 %to, %index, %stride, %to;
  ld.param.u64 %stride, [%dim+56];
  mad.lo.u64 %from, %index, %stride, %from;
  add.u64 %dim, %dim, 24;
  sub.u64 %left, %left, 1;
  setp.ne.u64 %p, %left, 0;
  @%p bra NEXT_DIM;

  setp.eq.u64 %p, %unit, 1;
  @%p ld.u8 %half, [%from];
  @%p st.u8 [%to], %half;
  setp.eq.u64 %p, %unit, 2;
  @%p ld.u16 %half, [%from];
  @%p st.u16 [%to], %half;
  setp.eq.u64 %p, %unit, 4;
  @%p ld.u32 %word, [%from];
  @%p st.u32 [%to], %word;
  setp.eq.u64 %p, %unit, 8;
  @%p ld.u64 %double, [%from];
  @%p st.u64 [%to], %double;
  add.u64 %item, %item, %step;
  bra NEXT_ITEM;
}
)ptx";

}  // namespace ndk::rt::cuda

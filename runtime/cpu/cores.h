#pragma once

#include <sched.h>

#include <optional>
#include <string>

/// How much of the machine this process may use.
namespace ndk::rt::cpu {

/// The cores of the calling thread, or those that it had before OpenMP bound it to one.
cpu_set_t coresOfProcess();

/// The cores that the tightest quota on the process's cgroup, or on one above it, pays for. The
/// system's files are read from under `root`.
std::optional<double> quotaOfCores(const std::string& root = "");

}  // namespace ndk::rt::cpu

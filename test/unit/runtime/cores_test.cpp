#include "runtime/cpu/cores.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <map>

namespace ndk::rt::cpu {
namespace {

std::optional<double> quotaWith(const std::map<std::string, std::string>& files) {
  const std::string root = testing::TempDir() + "cgroups" + std::to_string(getpid());
  for (const auto& [path, text] : files) {
    std::filesystem::create_directories(std::filesystem::path(root + path).parent_path());
    std::ofstream(root + path) << text;
  }
  const std::optional<double> quota = quotaOfCores(root);
  std::filesystem::remove_all(root);
  return quota;
}

TEST(Cores, TheTightestQuotaAboveTheProcessCounts) {
  EXPECT_EQ(quotaWith({{"/proc/self/cgroup", "0::/jobs/one/step\n"},
                       {"/sys/fs/cgroup/cpu.max", "800000 100000\n"},
                       {"/sys/fs/cgroup/jobs/one/cpu.max", "250000 100000\n"},
                       {"/sys/fs/cgroup/jobs/two/cpu.max", "100000 100000\n"},
                       {"/sys/fs/cgroup/jobs/one/step/cpu.max", "max 100000\n"}}),
            2.5);
  EXPECT_EQ(quotaWith({{"/proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/a\n0::/\n"},
                       {"/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "150000\n"},
                       {"/sys/fs/cgroup/cpu/cpu.cfs_period_us", "50000\n"}}),
            3);
  EXPECT_EQ(
      quotaWith({{"/proc/self/cgroup", "0::/\n"}, {"/sys/fs/cgroup/cpu.max", "max 100000\n"}}),
      std::nullopt);
}

}  // namespace
}  // namespace ndk::rt::cpu

#include <csignal>
#include <thread>

#include "compiler/driver/atomic_file.h"
#include "compiler/driver/disk_cache.h"
#include "test/unit/driver/scratch_folder.h"

namespace ndk::driver {
namespace {

namespace fs = std::filesystem;
using Values = std::vector<std::string>;
using AtomicFiles = ScratchFolder;
using DiskCaches = ScratchFolder;

TEST_F(AtomicFiles, ReplaceTheOldOneOnlyAtCommit) {
  write(folder / "a", "old");
  fs::permissions(folder / "a", fs::perms::owner_all);
  AtomicFile file(folder / "a");
  file.write("new");
  EXPECT_EQ(read(folder / "a"), "old");
  file.commit();
  EXPECT_EQ(read(folder / "a"), "new");
  EXPECT_EQ(fs::status(folder / "a").permissions(), fs::perms::owner_all);
  EXPECT_EQ(files().size(), 1);
}

TEST_F(AtomicFiles, LeaveNothingWhenAbandoned) {
  AtomicFile(folder / "a").write("draft");
  EXPECT_TRUE(files().empty());
}

TEST_F(AtomicFiles, LeaveTheOldOneWholeWhenKilled) {
  write(folder / "a", "old");
  const auto writeAndDie = [&] {
    AtomicFile file(folder / "a");
    file.write(std::string(1 << 20, 'x'));
    std::raise(SIGKILL);
  };
  EXPECT_EXIT(writeAndDie(), testing::KilledBySignal(SIGKILL), "");
  EXPECT_EQ(read(folder / "a"), "old");
}

TEST_F(AtomicFiles, WriteThroughLinks) {
  write(folder / "a", "old");
  fs::create_symlink("a", folder / "link");
  AtomicFile file(folder / "link");
  file.write("new");
  file.commit();
  EXPECT_TRUE(fs::is_symlink(folder / "link"));
  EXPECT_EQ(read(folder / "a"), "new");
}

TEST_F(DiskCaches, KeepSeveralValuesUnderAKey) {
  const DiskCache cache(folder / "not/yet/there");
  cache.add("key", "one");
  cache.add("key", "two");
  cache.add("key", "two");
  cache.add("other", "");
  EXPECT_EQ(cache.find("key").size(), 2);
  EXPECT_EQ(cache.find("other"), Values{""});
  EXPECT_EQ(cache.find("absent"), Values{});
}

TEST_F(DiskCaches, MissAnEntryThatIsCutShortOrChangedAnywhere) {
  const DiskCache cache(folder);
  cache.add("key", "value");
  const fs::path entry = files().at(0);
  const std::string whole = read(entry);
  for (std::size_t i = 0; i < whole.size(); ++i) {
    write(entry, whole.substr(0, i));
    EXPECT_EQ(cache.find("key"), Values{}) << "cut at " << i;
    std::string changed = whole;
    changed[i] ^= 1;
    write(entry, changed);
    EXPECT_EQ(cache.find("key"), Values{}) << "changed at " << i;
  }
  cache.add("key", "value");
  EXPECT_EQ(cache.find("key"), Values{"value"});
}

TEST_F(DiskCaches, DropWhatWasUsedLongestAgo) {
  const DiskCache cache(folder);
  const std::size_t third = DiskCache::kBucketBytes / 3;
  cache.add("key", std::string(third, 'a'));
  fs::last_write_time(files().at(0), fs::file_time_type::clock::now() - std::chrono::hours(1));
  cache.add("key", std::string(third, 'b'));
  cache.add("key", std::string(third, 'c'));
  std::string kept;
  for (const std::string& value : cache.find("key")) kept += value.front();
  EXPECT_TRUE(kept == "bc" || kept == "cb") << kept;
}

TEST_F(DiskCaches, BoundTheNumberOfEntriesAndSpareOtherFiles) {
  const DiskCache cache(folder);
  cache.add("key", "first");
  const fs::path stranger = files().at(0).parent_path() / "notes.txt";
  write(stranger, "mine");
  for (std::size_t i = 0; i < DiskCache::kBucketEntries + 5; ++i)
    cache.add("key", std::to_string(i));
  EXPECT_EQ(cache.find("key").size(), DiskCache::kBucketEntries);
  EXPECT_EQ(read(stranger), "mine");
}

TEST_F(DiskCaches, GiveOnlyWholeValuesWhileThreadsAddAndEvict) {
  const DiskCache cache(folder);
  std::vector<std::jthread> threads;
  for (char t = 0; t < 4; ++t) {
    threads.emplace_back([&, t] {
      constexpr std::size_t kBytes = DiskCache::kBucketBytes / 4;
      for (char round = 0; round < 5; ++round) {
        cache.add("key", std::string(kBytes, static_cast<char>(t + round)));
        for (const std::string& value : cache.find("key")) {
          EXPECT_TRUE(value == std::string(kBytes, value[0]));
        }
      }
    });
  }
  threads.clear();
  cache.add("key", "last");
  EXPECT_FALSE(cache.find("key").empty());
}

TEST_F(DiskCaches, MissWhereTheFolderCannotBeMade) {
  write(folder / "file", "");
  const DiskCache cache(folder / "file/cache");
  cache.add("key", "value");
  EXPECT_EQ(cache.find("key"), Values{});
}

TEST(BuildId, IsLinkedIn) { EXPECT_GE(buildId().value_or("").size(), 8); }

}  // namespace
}  // namespace ndk::driver

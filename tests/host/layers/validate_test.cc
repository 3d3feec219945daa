// The validate layer against a caller that breaks the rules. Plugins that break
// them are among the broken variants of the conformance tests.

#include "layers/validate.h"

#include "mortise/basic_call.h"
#include "support/testing.h"

namespace mortise::host {
namespace {

class BrokenHost : public ::testing::Test {
 protected:
  Validation Checked() { return {validator_, "the plugin"}; }

  mortise_fs* NewFs() {
    return Validate(Checked(), ExportedFileSystemTable(),
                    Export(Must(host_.CreateFileSystem(kForever, "mem://"))));
  }

  mortise_writer* NewWriter(mortise_fs* fs) {
    mortise_writer* writer = nullptr;
    EXPECT_EQ(files_.open_writer(call_, fs, ToC("/a"), nullptr, &writer),
              MORTISE_OK);
    return writer;
  }

  void ExpectBreach(const std::string& rule) {
    EXPECT_THAT(std::exchange(breaches_, {}),
                ElementsAre(HasSubstr("[" + rule + "]")));
  }
  void TearDown() override { EXPECT_THAT(breaches_, IsEmpty()); }

  const Host host_ = NewHost();
  const mortise_fs_table& files_ = *ValidatingFileSystemTable();
  const mortise_device_table& devices_ = *ValidatingDeviceTable();
  std::vector<std::string> breaches_;
  const std::shared_ptr<Validator> validator_ = NewValidator(
      [this](std::string_view breach) { breaches_.emplace_back(breach); });
  mortise_basic_call status_;
  mortise_call* call_ = mortise_basic_call_init(&status_);
};

TEST_F(BrokenHost, UsesAndReleasesAReleasedHandle) {
  mortise_fs* fs = NewFs();
  mortise_writer* writer = NewWriter(fs);
  files_.release_writer(writer);
  EXPECT_EQ(files_.write(call_, writer, "x", 1), MORTISE_INTERNAL);
  EXPECT_THAT(status_.details, HasSubstr("rule=release-once"));
  ExpectBreach("release-once");
  files_.release_writer(writer);
  ExpectBreach("release-once");
  files_.release(fs);
  EXPECT_EQ(files_.make_directory(call_, fs, ToC("/d")), MORTISE_INTERNAL);
  ExpectBreach("release-once");
}

TEST_F(BrokenHost, ReleasesAParentFirst) {
  mortise_fs* fs = NewFs();
  mortise_writer* writer = NewWriter(fs);
  files_.release(fs);
  ExpectBreach("release-order");
  files_.release_writer(writer);
  files_.release(fs);
}

TEST_F(BrokenHost, WritesAfterCommit) {
  mortise_fs* fs = NewFs();
  mortise_writer* writer = NewWriter(fs);
  EXPECT_EQ(files_.commit(call_, writer, nullptr), MORTISE_OK);
  EXPECT_EQ(files_.write(call_, writer, "x", 1), MORTISE_INTERNAL);
  ExpectBreach("writer-finished");
  files_.release_writer(writer);
  files_.release(fs);
}

TEST_F(BrokenHost, PutsTwoThreadsInOneCursor) {
  mortise_fs* fs = NewFs();
  mortise_cursor* cursor = nullptr;
  ASSERT_EQ(files_.make_directory(call_, fs, ToC("/d")), MORTISE_OK);
  ASSERT_EQ(files_.open_cursor(call_, fs, ToC("/"), 0, &cursor), MORTISE_OK);
  // The sink runs inside the first call, and starts the second.
  std::function<void()> intrude = [&] {
    OnThreads(1, [&](int) {
      EXPECT_ERROR(Invoke(kForever,
                          [&](mortise_call* call) {
                            return files_.next_entries(call, cursor, nullptr);
                          }),
                   INTERNAL, "during another call");
    });
  };
  const mortise_entry_sink sink{
      sizeof sink, &intrude, [](void* self, const mortise_entry*) {
        (*static_cast<std::function<void()>*>(self))();
      }};
  EXPECT_EQ(files_.next_entries(call_, cursor, &sink), MORTISE_OK);
  ExpectBreach("one-at-a-time");
  files_.release_cursor(cursor);
  files_.release(fs);
}

TEST_F(BrokenHost, NamesMemoryThatIsNotThere) {
  mortise_driver* driver =
      Validate(Checked(), ExportedDeviceTable(),
               Export(Must(host_.CreateDriver(kForever, "cpu"))));
  mortise_device* device[2] = {};
  for (mortise_device*& each : device) {
    mortise_buffer description{};
    ASSERT_EQ(devices_.open(call_, driver, 0, &each, &description), MORTISE_OK);
    mortise_release_buffer(&description);
  }
  mortise_memory* memory = nullptr;
  ASSERT_EQ(devices_.allocate(call_, device[0], 4, &memory), MORTISE_OK);
  EXPECT_EQ(devices_.write(call_, device[0], {memory, 1}, "abc", 3),
            MORTISE_OK);
  for (const uint64_t offset : {uint64_t{2}, ~uint64_t{0}}) {
    EXPECT_EQ(devices_.write(call_, device[0], {memory, offset}, "abc", 3),
              MORTISE_INTERNAL);
    ExpectBreach("in-bounds");
  }
  EXPECT_EQ(devices_.write(call_, device[1], {memory, 0}, "abc", 3),
            MORTISE_INTERNAL);
  ExpectBreach("in-bounds");
  devices_.free(device[0], memory);
  alignas(64) const char lent[64] = {};
  mortise_memory* borrowed = nullptr;
  ASSERT_EQ(devices_.borrow(call_, device[0], lent, sizeof lent, &borrowed),
            MORTISE_OK);
  EXPECT_EQ(devices_.write(call_, device[0], {borrowed, 0}, "abc", 3),
            MORTISE_INTERNAL);
  ExpectBreach("borrow");
  devices_.free(device[0], borrowed);
  EXPECT_EQ(devices_.write(call_, device[0], {memory, 0}, "abc", 3),
            MORTISE_INTERNAL);
  ExpectBreach("release-once");
  for (mortise_device* each : device) devices_.close(each);
  devices_.release(driver);
}

TEST(Validate, AnyHostCanHaveItsOwnCallsChecked) {
  LogRecorder log;
  const mortise_host_config config{sizeof config, log.service(), nullptr};
  const Host host = NewHost({}, 0, &config);
  Must(host.SetOption("", "validate", "true"));
  mortise_basic_call status;
  mortise_call* call = mortise_basic_call_init(&status);
  const mortise_fs_table* table = nullptr;
  mortise_fs* fs = nullptr;
  mortise_writer* writer = nullptr;
  ASSERT_EQ(mortise_host_files(call, host.get(), &table, &fs), MORTISE_OK);
  ASSERT_EQ(table->open_writer(call, fs, ToC("mem:///a"), nullptr, &writer),
            MORTISE_OK);
  table->release(fs);  // The host allows any order.
  table->release_writer(writer);
  EXPECT_THAT(log.lines(), IsEmpty());
  EXPECT_EQ(table->write(call, writer, "x", 1), MORTISE_INTERNAL);
  EXPECT_THAT(log.lines(), ElementsAre(HasSubstr("[release-once]")));
}

}  // namespace
}  // namespace mortise::host

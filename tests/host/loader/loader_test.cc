#include <elf.h>

#include <filesystem>

#include "support/testing.h"

namespace mortise {
namespace {

// Runs in this process and isolated.
class Loader : public ::testing::TestWithParam<uint64_t> {
 protected:
  void ExpectRefused(const std::string& path, mortise_code code,
                     std::string_view cause) {
    EXPECT_TRUE(FailsWith(host_.Load(path, GetParam()), code, {path, cause}));
    EXPECT_EQ(host_.Plugins().size(), 4U);
    EXPECT_ERROR(host_.Exists(kForever, "odd:///"), UNIMPLEMENTED, "'odd'",
                 "file, mem");
  }

  const TempDir scratch_;
  const Host host_ = NewHost();
};
INSTANTIATE_TEST_SUITE_P(InAndOut, Loader,
                         ::testing::Values(0, MORTISE_LOAD_ISOLATED));

TEST_P(Loader, RefusesWhatIsNoLibrary) {
  ExpectRefused(scratch_ / "missing.so", MORTISE_NOT_FOUND, "No such file");
  ExpectRefused(scratch_.path(), MORTISE_INVALID_ARGUMENT,
                "not a regular file");
  Put(scratch_ / "text.so", "INPUT(-lc)\n");
  ExpectRefused(scratch_ / "text.so", MORTISE_INVALID_ARGUMENT,
                "not a shared library");
}

TEST_P(Loader, RefusesALibraryCutAnywhere) {
  const std::string whole = Get(TestPlugin("older"));
  for (const size_t size : {size_t{0}, size_t{3}, size_t{40}, size_t{700},
                            whole.size() / 2, whole.size() - 1}) {
    Put(scratch_ / "cut.so", whole.substr(0, size));
    ExpectRefused(scratch_ / "cut.so", MORTISE_DATA_LOSS, "truncated");
  }
}

TEST_P(Loader, RefusesAnotherArchitecture) {
  std::string image = Get(TestPlugin("older"));
  image[offsetof(Elf64_Ehdr, e_machine)] = EM_S390;
  Put(scratch_ / "s390.so", image);
  ExpectRefused(scratch_ / "s390.so", MORTISE_FAILED_PRECONDITION,
                "another architecture");
}

TEST_P(Loader, RefusesANonPluginWithoutRunningIt) {
  ExpectRefused(TestPlugin("not_a_plugin"), MORTISE_INVALID_ARGUMENT,
                "does not export mortise_plugin_v1");
}

TEST_P(Loader, RefusesABadDescriptor) {
  ExpectRefused(TestPlugin("too_new"), MORTISE_FAILED_PRECONDITION, "too new");
  ExpectRefused(TestPlugin("no_read_at"), MORTISE_INVALID_ARGUMENT,
                "required slot read_at");
}

TEST_P(Loader, RegistersNothingOfAPluginWithATakenScheme) {
  ExpectRefused(TestPlugin("takes_mem"), MORTISE_ALREADY_EXISTS,
                "'mem' is taken by '" + BundledPlugin("memory"));
}

TEST_P(Loader, ReadsNoSlotBeyondAnOlderTable) {
  Must(host_.Load(TestPlugin("older"), GetParam()));
  EXPECT_EQ(Must(host_.ReadFile(kForever, "odd:///a")), "");
  EXPECT_ERROR(host_.WriteFile(kForever, "odd:///a", ""), UNIMPLEMENTED,
               "write");
}

TEST_P(Loader, PassesOverWhatANewerPluginAdds) {
  Must(host_.Load(TestPlugin("newer"), GetParam()));
  EXPECT_EQ(Must(host_.files().Stat(kForever, "odd:///a", 0)).kind,
            Kind::kOther);
  EXPECT_EQ(host_.Plugins().back().descriptor->abi_version,
            MORTISE_ABI_VERSION + 1U);
  EXPECT_EQ(View(host_.Plugins().back().descriptor->offers[1].name), "odd");
}

TEST_P(Loader, LoadsAFileOnceFromManyThreads) {
  std::filesystem::create_symlink(TestPlugin("probe"), scratch_ / "alias.so");
  OnThreads(6, [&](int i) {
    EXPECT_OK(host_.Load(i % 2 ? TestPlugin("probe") : scratch_ / "alias.so",
                         GetParam()));
    EXPECT_OK(host_.ReadFile(kForever, "probe:///options"));
  });
  EXPECT_EQ(host_.Plugins().size(), 5U);
}

TEST(Discovery, NamesEachBrokenPluginAndLoadsTheRest) {
  const TempDir folder;
  for (const char* name : {"older", "too_new"})
    Put(folder / Cat(name, ".so"), Get(TestPlugin(name)));
  Put(folder / "cut.so", "\177ELF");
  Put(folder / "README", "not a plugin");
  EXPECT_TRUE(InChild([&] {
    setenv("MORTISE_PLUGIN_PATH",
           Cat(":/no/such/folder:", folder.path(), ":").c_str(), 1);
    const Host host = Must(Host::Create());
    EXPECT_ERROR(host.Discover(), DATA_LOSS, "cut.so", "too_new.so");
    EXPECT_EQ(host.Plugins().size(), CountBundledPlugins() + 1);  // `older`
    EXPECT_OK(host.Exists(kForever, "odd:///"));
  }));
}

TEST(Discovery, NeverLooksInTheWorkingDirectory) {
  const TempDir folder;
  Put(folder / "older.so", Get(TestPlugin("older")));
  for (const char* path : {"", ":", "."}) {
    const Outcome outcome =
        RunProgram({Tool(), "plugins"},
                   {.environment = {Cat("MORTISE_PLUGIN_PATH=", path)},
                    .directory = folder.path()});
    EXPECT_THAT(outcome.out,
                AllOf(HasSubstr("org.mortise.posix"), Not(HasSubstr("odd"))));
    EXPECT_EQ(outcome.err.find("not an absolute path") != std::string::npos,
              path[0] == '.');
  }
}

TEST(Discovery, APluginLoadedByPathStandsIn) {
  const Host host = Must(Host::Create());
  Must(host.Load(TestPlugin("takes_mem")));
  EXPECT_OK(host.Discover(MORTISE_LOAD_SKIP_TAKEN));
  EXPECT_EQ(Must(host.files().Stat(kForever, "mem:///anything", 0)).kind,
            Kind::kOther);
  EXPECT_ERROR(host.Discover(), ALREADY_EXISTS, "memory.so", "takes_mem.so");
}

TEST(Hosts, ShareNothing) {
  const Host first = NewHost({"probe"});
  const Host second = NewHost();
  Must(first.WriteFile(kForever, "mem:///a", "x"));
  EXPECT_ERROR(second.Exists(kForever, "mem:///a"), NOT_FOUND);
  EXPECT_ERROR(second.Exists(kForever, "probe:///"), UNIMPLEMENTED);
}

TEST_P(Loader, WhatAHostGaveOutOutlivesIt) {
  LogRecorder log;
  const mortise_host_config config{sizeof config, log.service(), nullptr};
  std::optional<Host> host = NewHost({"probe"}, GetParam(), &config);
  auto reader =
      Must(host->files().OpenReader(kForever, "probe:///options", {}));
  auto writer = Must(host->files().OpenWriter(kForever, scratch_ / "a", {}));
  Tensor x = Must(Must(host->OpenPlace(kForever, "cpu:1"))
                      .Create<int32_t>(kForever, {}, {4}));
  host.reset();

  char text[5];
  EXPECT_EQ(Must(reader->ReadAt(kForever, 0, text)), 5U);
  Must(writer->Write(kForever, {text, 5}));
  Must(writer->Commit(kForever));
  EXPECT_EQ(Get(scratch_ / "a"), "north");
  EXPECT_THAT(Must(Must(x.place().Run(kForever, {"Mul"}, {x, x}))
                       .Read<int32_t>(kForever)),
              ElementsAre(16));
  x = {};
  writer.reset();
  EXPECT_THAT(log.lines(), IsEmpty());
  reader.reset();  // The last handle takes the instance along, which can still
                   // log.
  EXPECT_THAT(log.lines(), ElementsAre("released"));
}

}  // namespace
}  // namespace mortise

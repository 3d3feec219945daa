#include "training/checkpoint.h"

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <random>

#include "support/testing.h"

namespace mortise::training {
namespace {

using namespace std::string_literals;

// Written by the safetensors package, through safetensors_peer.py.
std::string Fixture(const char* name) {
  return InSourceTree(Cat("tests/examples/train/", name, ".safetensors"));
}

std::string FileWith(std::string_view header, std::string_view data = "") {
  const uint64_t size = header.size();
  return Cat(std::string_view(reinterpret_cast<const char*>(&size), 8), header,
             data);
}

std::string Described(const char* name, const char* dtype, const char* shape,
                      const char* offsets) {
  return Cat("\"", name, R"(":{"dtype":")", dtype, R"(","shape":[)", shape,
             R"(],"data_offsets":[)", offsets, "]}");
}

template <typename T>
std::vector<T> Values(const Checkpoint& checkpoint, const std::string& name) {
  const std::string_view bytes = checkpoint.tensors().at(name).bytes;
  std::vector<T> values(bytes.size() / sizeof(T));
  std::memcpy(values.data(), bytes.data(), bytes.size());
  return values;
}

class Checkpoints : public testing::Test {
 protected:
  Checkpoints() { Must(host.SetOption("file", "durable", "false")); }

  Tensor Floats(const std::vector<float>& values) {
    return Must(cpu.Create(kForever, {std::ssize(values)}, values));
  }
  absl::Status Save(const std::string& uri, const Tensors& tensors,
                    Metadata metadata = {}) {
    return SaveCheckpoint(kForever, host, uri, tensors, std::move(metadata));
  }
  absl::StatusOr<Checkpoint> Load(const std::string& uri) {
    return Checkpoint::Load(kForever, host, uri);
  }
  // Mapping and reading must agree on what is wrong.
  absl::Status Fault(std::string_view content) {
    std::remove(path.c_str());  // Overwriting would wait for the disk.
    Put(path, content);
    absl::Status mapped = Load(path).status();
    const absl::Status read = Load("direct://bare" + path).status();
    const auto cause = [](const absl::Status& status) {
      return MessageOf(status).substr(MessageOf(status).find("': ") + 1);
    };
    EXPECT_EQ(cause(mapped), cause(read));
    return mapped;
  }

  const TempDir dir;
  const std::string path = dir / "c";
  const Host host = NewHost({"direct"});
  const Place cpu = Must(host.OpenPlace(kForever, "cpu:0"));
};

TEST_F(Checkpoints, LoadsEveryDTypeFromAnotherProgramsFile) {
  const Checkpoint file = Must(Load(Fixture("foreign")));
  EXPECT_EQ(file.tensors().size(), 13);
  for (const auto& [name, tensor] : file.tensors()) {
    EXPECT_EQ(ToString(tensor.type), name + "[3]");
  }
  EXPECT_THAT(Values<uint8_t>(file, "bool"), ElementsAre(0, 1, 1));
  EXPECT_THAT(Values<int64_t>(file, "int64"), ElementsAre(0, 1, 100));
  EXPECT_THAT(Values<float>(file, "float32"), ElementsAre(0, 1, 100));
  EXPECT_THAT(Values<uint16_t>(file, "float16"),
              ElementsAre(0, 0x3c00, 0x5640));
  EXPECT_THAT(file.metadata(), IsEmpty());
}

TEST_F(Checkpoints, LoadsTheFirstFormatAndSavesWhatThePackageWould) {
  const Checkpoint old = Must(Load(Fixture("format_1")));
  EXPECT_EQ(old.metadata(),
            (Metadata{{"note", "a \"line\"\n"}, {"step", "12"}}));
  EXPECT_THAT(Values<double>(old, "größe"), ElementsAre(-2.5));
  EXPECT_THAT(Values<float>(old, "matrix"), ElementsAre(0, 1, 2, 3, 4, 5));

  Tensors tensors;
  for (const auto& [name, stored] : old.tensors()) {
    tensors[name] =
        Must(cpu.CreateFromBytes(kForever, stored.type, stored.bytes));
  }
  Must(Save(path, tensors, old.metadata()));
  // The two differ only in the order of the header's names.
  std::string ours = Get(path);
  std::string theirs = Get(Fixture("format_1"));
  ASSERT_EQ(ours.size(), theirs.size());
  constexpr int kDataSize = 8 + 24 + 3;
  std::sort(ours.begin() + 8, ours.end() - kDataSize);
  std::sort(theirs.begin() + 8, theirs.end() - kDataSize);
  EXPECT_EQ(ours, theirs);
  EXPECT_OK(Load(path));
}

TEST_F(Checkpoints, MapsWhereItCanAndReadsElsewhere) {
  Must(host.SetOption("file", "stats", "true"));
  std::vector<float> values(100'000, 3);
  values.back() = 4;
  for (const std::string& uri :
       {path, "mem:///c"s, "direct://renames" + path}) {
    Must(Save(uri, {{"old", Floats({1})}}));
    Must(Save(uri, {{"x", Floats(values)}}));
    const Checkpoint loaded = Must(Load(uri));
    Must(Save(uri, {}));
    EXPECT_EQ(Values<float>(loaded, "x"), values) << uri;
    EXPECT_THAT(Must(Load(uri)).tensors(), IsEmpty());
    if (uri != path) continue;
    EXPECT_EQ(host.Counters()["file.map.calls"], 2);
    EXPECT_EQ(host.Counters()["file.read_at.calls"], 0);
  }
  EXPECT_THAT(Names(dir.path()), ElementsAre("c"));
}

TEST_F(Checkpoints, LeavesTheOldFileWhenSavingFails) {
  Must(Save(path, {{"x", Floats({1})}}));
  const std::string before = Get(path);
  for (const auto& [prefix, slot] : {std::pair{"file://", "write"},
                                     {"file://", "commit"},
                                     {"direct://renames", "write"},
                                     {"direct://renames", "commit"},
                                     {"direct://renames", "rename"}}) {
    const Host faulty = NewHost({"direct"});
    Must(faulty.SetOption("", "fault_rate", "1"));
    Must(faulty.SetOption("", "fault_operations", slot));
    EXPECT_ERROR(
        SaveCheckpoint(kForever, faulty, prefix + path, {{"x", Floats({2})}}),
        UNAVAILABLE, "save checkpoint", path);
    EXPECT_EQ(Get(path), before) << prefix << slot;
    EXPECT_THAT(Names(dir.path()), ElementsAre("c")) << prefix << slot;
  }
  EXPECT_ERROR(Save("direct://bare" + path, {}), FAILED_PRECONDITION,
               "neither atomic commit nor atomic rename");
  EXPECT_EQ(Get(path), before);
}

TEST_F(Checkpoints, RefusesToSaveWhatCouldNotBeLoaded) {
  const Tensor x = Floats({1});
  EXPECT_ERROR(Save(path, {{"__metadata__", x}}), INVALID_ARGUMENT, "named");
  EXPECT_ERROR(Save(path, {{"\xff", x}}), INVALID_ARGUMENT, "UTF-8");
  EXPECT_ERROR(Save(path, {{"x", Tensor()}}), INVALID_ARGUMENT, "'x' is null");
  EXPECT_ERROR(Save(path, {}, {{"mortise.format", "2"}}), INVALID_ARGUMENT,
               "'mortise.format' is reserved");
  EXPECT_ERROR(Save(path, {}, {{"x", std::string(kLargestHeader / 6, '\1')}}),
               INVALID_ARGUMENT, "the limit is 16777216");
  EXPECT_THAT(Names(dir.path()), IsEmpty());
}

TEST_F(Checkpoints, RestoresEveryReplicaOrNothing) {
  const Place pair = Must(host.OpenPlace(kForever, "parallel(cpu:0,cpu:1)"));
  OpChain ops(kForever, pair);
  Must(Save(path,
            {{"a", Replicated<float>(ops, {2}, {1, 2})}, {"b", Floats({3})}}));
  const Checkpoint saved = Must(Load(path));
  const Tensor zeros = Replicated<float>(ops, {2}, {0, 0});
  const Variables all = CreateAll(ops, {{"a", zeros}, {"b", zeros}});
  const auto everywhere = [&] {
    return Must(
        ReadFirstPart<float>(ops, ops("AllGather", {ReadAll(ops, all)["a"]})));
  };
  EXPECT_ERROR(saved.Restore(kForever, pair, all), FAILED_PRECONDITION,
               "'b' as float32[1], not float32[2]");
  EXPECT_ERROR(
      saved.Restore(kForever, pair, {{"a", all.at("a")}, {"c", all.at("b")}}),
      FAILED_PRECONDITION, "no tensor 'c'");
  EXPECT_THAT(everywhere(), ElementsAre(0, 0, 0, 0));
  Must(saved.Restore(kForever, pair, {{"a", all.at("a")}}));
  EXPECT_THAT(everywhere(), ElementsAre(1, 2, 1, 2));
}

TEST_F(Checkpoints, NamesWhatIsWrongWithAHeader) {
  const auto one = [](const char* dtype, const char* shape, const char* range) {
    return Cat("{", Described("x", dtype, shape, range), "}");
  };
  const auto two = [](const char* name, const char* range) {
    return Cat("{", Described("x", "U8", "2", "0,2"), ",",
               Described(name, "U8", "2", range), "}");
  };
  for (const auto& [header, fault] : Metadata{
           {"", "not JSON"},
           {"{} x", "not JSON, at byte 4"},
           {"{}\0x"s, "a zero byte"},
           {"{\"\xff\":{}}", "not JSON"},
           {std::string(100'000, '['), "the header is no JSON object"},
           {R"({"x":1})", "the entry 'x' is no JSON object"},
           {R"({"x":{"shape":)" + std::string(100'000, '['), "nests too deep"},
           {R"({"x":{"shape":{}}})", "nests too deep"},
           {R"({"x":{"dtype":"U8","dtype":"I8"}})", "'dtype' twice"},
           {R"({"\u001b":{"dtype":4}})", "tensor '\\x1b': dtype must be text"},
           {R"({"x":{"dtype":"U8"}})", "shape must be a list"},
           {R"({"__metadata__":{"a":1}})", "the metadata 'a' is not text"},
           {R"({"__metadata__":{"a":1e999}})", "out of range"},
           {one("U8", "-4", "0,4"), "shape must be"},
           {one("U8", "4.0", "0,4"), "shape must be"},
           {one("U8", "9223372036854775808", "0,4"), "shape must be"},
           {one("U8", "1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,4", "0,4"), "most 16"},
           {one("F32", "4611686018427387905", "0,4"), "4611686018427387905"},
           {one("U8", "4", "4,0"), "a beginning and then an end"},
           {one("U8", "4", "4"), "a beginning and then an end"},
           {one("F32", "2", "0,4"), "has 8 bytes, but data_offsets span 4"},
           {one("U8", "1000000000000", "0,1000000000000"), "truncated"},
           {one("U8", "3", "0,3"), "bytes after the last tensor"},
           {one("U8", "3", "1,4"), "a gap before tensor 'x'"},
           {one("BOOL", "4", "0,4"), "neither 0 nor 1"},
           {two("y", "1,3"), "'x' and 'y' overlap"},
           {two("y", "0,2"), "'x' and 'y' overlap"},
           {two("x", "2,4"), "'x' twice"}}) {
    EXPECT_ERROR(Fault(FileWith(header, "abcd")), DATA_LOSS, path, fault);
  }
  EXPECT_OK(Fault(FileWith(two("y", "2,4"), "abcd")));
  EXPECT_OK(Fault(FileWith(R"({"__metadata__":null}  )")));
  EXPECT_ERROR(Fault("This is no checkpoint."), DATA_LOSS,
               "the limit is 16777216");
  EXPECT_ERROR(Fault(FileWith(one("F8_E4M3", "1", "0,1"), "a")), UNIMPLEMENTED,
               "'F8_E4M3' is not supported");
  EXPECT_ERROR(Fault(FileWith(R"({"__metadata__":{"mortise.format":"2"}})")),
               UNIMPLEMENTED, "has format '2'");
  EXPECT_ERROR(Load(dir / "absent"), NOT_FOUND, "absent");
}

TEST_F(Checkpoints, NoticesTruncationAndAFlippedBitAnywhere) {
  const std::string whole = Get(Fixture("format_1"));
  std::mt19937 random(1);
  for (size_t at = 0; at < whole.size(); ++at) {
    EXPECT_ERROR(Fault(whole.substr(0, at)), DATA_LOSS, "truncated") << at;
    std::string damaged = whole;
    damaged[at] ^= static_cast<char>(1 << random() % 8);
    EXPECT_FALSE(Fault(damaged).ok()) << at;
  }
}

}  // namespace
}  // namespace mortise::training

#include "isolation/server.h"

#include "base/exception.h"
#include "isolation/inheritance.h"

namespace mortise::host {

absl::Status Question::Malformed() {
  return Error(MORTISE_INTERNAL, "a malformed request");
}

absl::StatusOr<std::span<char>> Question::WindowPart(uint64_t start,
                                                     uint64_t size) const {
  if (start > window.bytes.size() || size > window.bytes.size() - start)
    return Malformed();
  return window.bytes.subspan(start, size);
}

std::string Server::Handle(const Context& context, std::string_view request,
                           Window window) {
  Question question{context, Decoder(request), window};
  absl::Status status;
  try {
    status = Dispatch(question);
  } catch (const std::exception& error) {
    status = ErrorForException(error);
  }
  Encoder reply;
  reply(status);
  if (status.ok())
    reply(question.window_count).bytes() += question.results.bytes();
  return std::move(reply.bytes());
}

absl::Status Server::Dispatch(Question& question) {
  Verb verb{};
  uint64_t id = 0;
  if (!question.arguments(verb, id).ok()) return Question::Malformed();
  if (id == 0)
    return services_ ? ServeService(verb, question) : ServeSelf(verb, question);
  const std::optional<Object> object = Find(id, verb == Verb::kRelease);
  if (!object) return Question::Malformed();
  if (verb == Verb::kRelease) return absl::OkStatus();
  return std::visit(
      [&]<typename T>(const std::shared_ptr<T>& target) {
        if constexpr (std::is_same_v<T, Memory> || std::is_same_v<T, Kernel>) {
          return Question::Malformed();
        } else {
          return Serve(*target, verb, question);
        }
      },
      *object);
}

absl::Status Server::ServeSelf(Verb verb, Question& question) {
  if (verb == Verb::kSetEnvironment) {
    std::vector<std::string> variables;
    MORTISE_RETURN_IF_ERROR(question.Read(variables));
    AdoptEnvironment(std::move(variables));
    return absl::OkStatus();
  }
  std::call_once(loaded_, [&] { provider_ = load_(); });
  MORTISE_RETURN_IF_ERROR(provider_.status());
  Provider& provider = **provider_;
  if (verb == Verb::kDescribe) return question.Answer(provider.manifest());
  InstanceSpec spec;
  MORTISE_RETURN_IF_ERROR(question.Read(spec));
  if (verb == Verb::kCreateDriver) {
    MORTISE_ASSIGN_OR_RETURN(auto driver,
                             provider.CreateDriver(question.context, spec));
    return AnswerWith(question, std::move(driver));
  }
  if (verb != Verb::kCreateFileSystem) return Question::Malformed();
  MORTISE_ASSIGN_OR_RETURN(const auto fs,
                           provider.CreateFileSystem(question.context, spec));
  return AnswerWith(question, fs, fs->capabilities());
}

absl::Status Server::ServeService(Verb verb, Question& question) {
  std::string_view text;
  switch (verb) {
    case Verb::kLog: {
      int32_t level = 0;
      MORTISE_RETURN_IF_ERROR(question.Read(level, text));
      services_->Log(level, text);
      return absl::OkStatus();
    }
    case Verb::kCount: {
      int64_t amount = 0;
      MORTISE_RETURN_IF_ERROR(question.Read(text, amount));
      services_->Count(text, amount);
      return absl::OkStatus();
    }
    case Verb::kFetchCredentials: {
      std::string_view authority;
      MORTISE_RETURN_IF_ERROR(question.Read(text, authority));
      MORTISE_ASSIGN_OR_RETURN(
          const Credentials credentials,
          services_->FetchCredentials(question.context, text, authority));
      return question.Answer(credentials.values, credentials.expires_ns);
    }
    case Verb::kCreateFileSystem: {  // The files service.
      MORTISE_ASSIGN_OR_RETURN(const std::shared_ptr<FileSystem> fs,
                               services_->Files());
      return AnswerWith(question, fs, fs->capabilities());
    }
    default:
      return Question::Malformed();
  }
}

absl::StatusOr<uint64_t> Server::Add(Object object) {
  constexpr size_t kMostObjects = 1'000'000;
  const MutexLock lock(mutex_);
  if (objects_.size() == kMostObjects) {
    return Error(MORTISE_RESOURCE_EXHAUSTED, "an isolated plugin may have ",
                 kMostObjects, " handles open");
  }
  objects_.emplace(next_id_, std::move(object));
  return next_id_++;
}

std::optional<Server::Object> Server::Find(uint64_t id, bool remove) {
  const MutexLock lock(mutex_);
  const auto found = objects_.find(id);
  if (found == objects_.end()) return std::nullopt;
  return remove ? std::move(objects_.extract(found).mapped()) : found->second;
}

void Server::ReleaseAll() {
  std::map<uint64_t, Object> objects;
  {
    const MutexLock lock(mutex_);
    objects.swap(objects_);
  }
  while (!objects.empty())
    objects.erase(std::prev(objects.end()));  // Newest first.
}

}  // namespace mortise::host

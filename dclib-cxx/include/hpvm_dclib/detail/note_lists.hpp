// Lists of a file's annotations, which the compiler fills as it reads them. Generated code compares
// a list's digest with the one that libclang found.
#ifndef HPVM_DCLIB_DETAIL_NOTE_LISTS_HPP
#define HPVM_DCLIB_DETAIL_NOTE_LISTS_HPP

#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wpragmas"
#pragma GCC diagnostic ignored "-Wnon-template-friend"
#pragma GCC diagnostic ignored "-Wsfinae-incomplete"
#endif

extern "C++" {
namespace hpvm::detail {

// Clang cannot be asked for a field's annotations, so it lists them all. Preprocessing moves the
// columns, so preprocessed input can vouch only for the list that takes a line's equal notes as
// one.
enum class NoteList : int {
#ifdef __clang__
  by_column,
  by_line,
#endif
  outside = 2
};

constexpr unsigned long mix(unsigned long digest, unsigned long value) {
  return static_cast<unsigned long>(__uint128_t{digest} * 0x100000001b3U + value + 1);
}

constexpr unsigned long hash(const char* text) {
  unsigned long digest = 0;
  for (; *text != '\0'; ++text) {
    digest = mix(digest, static_cast<unsigned char>(*text));
  }
  return digest;
}

// `attributes` is what some annotations have expanded to, in which only the string literals that
// follow "hpvm:" are the same for every compiler.
constexpr unsigned long hash_notes(const char* subject, const char* attributes) {
  unsigned long digest = hash(subject);
  bool is_note = false;
  for (const char* at = attributes; *at != '\0'; ++at) {
    if (*at != '"') {
      is_note = is_note && *at == ' ';
      continue;
    }
    is_note = is_note || __builtin_strncmp(at, "\"hpvm:\"", 7) == 0;
    for (bool is_escaped = false; *++at != '"' || is_escaped;) {
      is_escaped = *at == '\\' && !is_escaped;
      digest = is_note ? mix(digest, static_cast<unsigned char>(*at)) : digest;
    }
  }
  return digest;
}

template <unsigned long File, unsigned long Line, unsigned long Column>
struct Place;

template <unsigned long Value>
struct Digest {
  static constexpr unsigned long value = Value;
};

// Its friend is defined once the list has this many entries, and returns their digest.
template <NoteList List, int Length>
struct ListPrefix {
  friend auto digest_of(ListPrefix);
};

// The compiler remembers each answer, so every `Asker` is a new type.
template <NoteList List, int Length, class Asker, class = void>
inline constexpr bool is_as_long = false;
template <NoteList List, int Length, class Asker>
inline constexpr bool
    is_as_long<List, Length, Asker, decltype(void(digest_of(ListPrefix<List, Length>{})))> = true;

template <NoteList List, class Asker, int Length = 0, int Step = 1 << 15>
constexpr int list_length() {
  if constexpr (Step == 0) {
    return Length;
  } else {
    return list_length<List, Asker, is_as_long<List, Length + Step, Asker> ? Length + Step : Length,
                       Step / 2>();
  }
}

template <NoteList List, class Asker>
constexpr unsigned long list_digest() {
  if constexpr (list_length<List, Asker>() == 0) {
    return 0;
  } else {
    return decltype(digest_of(ListPrefix<List, list_length<List, Asker>()>{}))::value;
  }
}

template <NoteList List, int Length, unsigned long Value>
struct ListEnd {
  friend auto digest_of(ListPrefix<List, Length> /*prefix*/) { return Digest<Value>{}; }
};

// Instantiating it adds an entry.
template <NoteList List, unsigned long Hash, class Where>
struct Listed {
  static_assert(sizeof(ListEnd<List, list_length<List, Listed>() + 1,
                               mix(list_digest<List, Listed>(), Hash)>) != 0);
};

}  // namespace hpvm::detail
}

#pragma GCC diagnostic pop

#endif

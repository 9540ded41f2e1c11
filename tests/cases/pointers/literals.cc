// A pointer to a string literal brings the string.
#include "check.hpp"

struct Labels {
  const char* tail;
  const char* text;
  const char* same;
  const char* end;
  const char* empty;
  const wchar_t* wide;
  const char16_t* utf16;
};

int main() {
  test::in_new_process<Labels>(
      [] {
        const char* text = "hello world";
        const Labels labels{&text[6], text, text, &text[11], "", L"wide", u"sixteen"};
        return hpvm_do_snapshot(&labels);
      },
      [](const Labels& labels) {
        CHECK(std::strcmp(labels.text, "hello world") == 0 && labels.same == labels.text);
        CHECK(labels.tail == labels.text + 6 && labels.end == labels.text + 11);
        CHECK(labels.empty[0] == '\0' && labels.wide[3] == L'e' && labels.wide[4] == 0);
        CHECK(labels.utf16[6] == u'n');
      });
}

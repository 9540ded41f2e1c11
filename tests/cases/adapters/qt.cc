// Qt's strings and containers, with its adapter.
// library: qt5
// library: qt6
// no libc++
#include <QStringList>
#include <hpvm_dclib/adapters/qt.hpp>
#include <map>
#include <memory>

#include "check.hpp"

struct Document {
  QString title, null, empty;
  QByteArray bytes, no_bytes;
  QStringList lines;
  QVector<double> numbers;
  QMap<QString, QList<int>> pages;
  QHash<int, QString> notes;
  QSet<QString> tags;
  std::map<QString, int> counts;
};

Document make() {
  Document own;
  own.title = QChar(0xFEFF) + QString::fromUtf8("Größe 😀");
  own.empty = QLatin1String("");
  own.bytes = QByteArray("a\0b", 3);
  for (int i = 0; i < 50; ++i) {
    const QString name = QString::number(i * 7);
    own.lines.append(name);
    own.numbers.append(i / 2.0);
    own.pages[name] = {i, -i};
    own.notes[i] = name;
    own.tags.insert(name);
    own.counts[name] = i;
  }
  return own;
}

void verify(const Document& own) {
  const Document original = make();
  CHECK(own.title == original.title && own.bytes == original.bytes && own.no_bytes.isNull());
  CHECK(own.null.isNull() && own.empty.isEmpty() && !own.empty.isNull());
  CHECK(own.lines == original.lines && own.numbers == original.numbers);
  CHECK(own.pages == original.pages && own.notes == original.notes && own.tags == original.tags);
  CHECK(own.counts == original.counts && own.counts.at(QString::number(14)) == 2);
}

int main() {
  const auto take = [] {
    const Document own = make();
    return test::ok(hpvm::try_snapshot(&own, {hpvm::Untracked::error}));
  };
  test::in_new_process<Document>(take, verify, test::Bytes::vary);
  test::here([&] {
    const auto snapshot = take();
    // A copy shares its characters with the view's string, and outlives that.
    const QString title = snapshot.view()->title;
    const std::unique_ptr<Document> copy(test::ok(hpvm::restore(snapshot)));
    copy->title += title;
    copy->pages[title].append(1);
    CHECK(title == make().title && copy->title == title + title && copy->pages.size() == 51);
  });
}

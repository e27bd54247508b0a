// The examples' CSV reader gives the same table however a file was saved, or names the line and the cause.
#include "csv.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;
using Doubles = std::vector<double>;
using Strings = std::vector<std::string>;

csv::Table parse(std::string_view bytes) { return csv::parse(bytes, "data.csv"); }

std::string utf16(std::u16string_view text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    const char high = static_cast<char>(unit >> 8), low = static_cast<char>(unit);
    bytes += big_endian ? std::string{high, low} : std::string{low, high};
  }
  return bytes;
}

void expect_refusal(std::string_view bytes, const std::string& message) {
  EXPECT_THAT([&] { parse(bytes); }, ThrowsMessage<csv::Error>(HasSubstr("data.csv: " + message))) << bytes;
}

TEST(Csv, ReadsEveryDialectAlike) {
  const Strings files{
      "x,y,kind\n1.5,-2,a\n3,4.25,b\n",
      "x,y,kind\n1.5,-2,a\n3,4.25,b",
      "\ufeffx,y,kind\r\n1.5,-2,a\r\n3,4.25,b\r\n",
      "x,y,kind\r1.5,-2,a\r3,4.25,b\r",
      "\"x\",\"y\",\"kind\"\n\"1.5\",\"-2\",\"a\"\n\"3\",\"4.25\",\"b\"\n",
      "x,y,kind\n\"1,5\",-2,a\n3,\"4,25\",b\n",
      "x\ty\tkind\n1.5\t-2\ta\n3\t4.25\tb\n",
      "x\ty\tkind\n1,5\t-2\ta\n3\t4,25\tb\n",
      "x;y;kind\n1,5;-2;a\n3;4,25;b\n",
      "x;y;kind\n1.5;-2;a\n3;4.25;b\n",
      "sep=;\nx;y;kind\n1,5;-2;a\n3;4,25;b\n",
      "\n\nx,y,kind\n\n1.5,-2,a\n,,\n  \n3,4.25,b\n,,\n",
      " x , y , kind \n 1.5 , -2 , a \n 3 , 4.25 , b \n",
      "x,y,kind,,\n1.5,-2,a,,\n3,4.25,b\n",
      ",x,y,kind\n,1.5,-2,a\n,3,4.25,b\n",
      "Survey\nx,y,kind\n1.5,-2,a\n3,4.25,b\n",
      "Survey, spring;;\nYear;2024;\n;;\nx;y;kind\n1,5;-2;a\n3;4,25;b\n",
      "x,y,kind\n+15e-1,\u22122,a\n3.,.425E1,b\n",
      utf16(u"\ufeffx\ty\tkind\r\n1.5\t-2\ta\r\n3\t4.25\tb\r\n", false),
  };
  for (const std::string& file : files) {
    SCOPED_TRACE(file);
    const csv::Table table = parse(file);
    EXPECT_EQ(table.names, (Strings{"x", "y"}));
    EXPECT_EQ(table.values, (Doubles{1.5, -2, 3, 4.25}));
    ASSERT_EQ(table.text_columns.size(), 1U);
    EXPECT_EQ(table.text_columns[0].name, "kind");
    EXPECT_EQ(table.text_columns[0].cells, (Strings{"a", "b"}));
  }
}

TEST(Csv, KeepsTheFirstRowWhenThereIsNoHeader) {
  for (const char* file : {"1.5,2,a\n3,4,b\n", "Survey\n1.5,2,a\n3,4,b\n", "a;1,5;2\nb;3;4\n"}) {
    const csv::Table table = parse(file);
    EXPECT_FALSE(table.has_header) << file;
    EXPECT_EQ(table.values, (Doubles{1.5, 2, 3, 4})) << file;
  }
  EXPECT_THAT(parse("a,1,2\n").names, ElementsAre("column 2", "column 3"));
}

TEST(Csv, ReadsASingleColumnUnderATitle) {
  const csv::Table table = parse("Survey\nx\n1\n2.5\n");
  EXPECT_THAT(table.titles, ElementsAre("Survey"));
  EXPECT_THAT(table.names, ElementsAre("x"));
  EXPECT_EQ(table.values, (Doubles{1, 2.5}));
}

TEST(Csv, QuotesHoldSeparatorsQuotesAndLineEnds) {
  const csv::Table table = parse("x,note\n1,\"a, \"\"b\"\"\r\nc\"\n2,5\" disk\n");
  EXPECT_THAT(table.text_columns.at(0).cells, ElementsAre("a, \"b\"\nc", "5\" disk"));
}

TEST(Csv, ConvertsUtf16) {
  const csv::Table table = parse(utf16(u"\ufeff\u00e9\u20ac\U0001F338\n1\n", true));
  EXPECT_THAT(table.names, ElementsAre("\u00e9\u20ac\U0001F338"));
}

TEST(Csv, ReadsThousandsWhereTheDecimalMarkIsCertain) {
  for (const char* file : {"x,y\n\"1,234\",0.5\n", "x;y\n1.234;0,5\n", "x;y\n1\u00a0234;0,5\n"}) {
    EXPECT_EQ(parse(file).values, (Doubles{1234, 0.5})) << file;
  }
  EXPECT_EQ(parse("x,y\n1.234,5\n").values, (Doubles{1.234, 5}));
  EXPECT_EQ(parse("x;y\n1,234;5\n").values, (Doubles{1.234, 5}));
}

TEST(Csv, KeepsDatesLabelsAndRowNumbersApart) {
  const csv::Table table = parse(",day,tag,x\n0,2024-01-02,A1,7\n1,2024-01-03,B2,9\n");
  EXPECT_EQ(table.values, (Doubles{7, 9}));
  EXPECT_EQ(table.text_columns.size(), 3U);
  EXPECT_EQ(parse(",x\n0,7\n1,9\n").values, (Doubles{7, 9}));
}

TEST(Csv, NamesACellThatIsNotANumber) {
  expect_refusal("x,y\n1,2\n\n3,\n", "line 4: y is empty");
  expect_refusal("x,y\r\n1,2\r\n3,4o\r\n", "line 3: y is '4o'");
  expect_refusal("x,y\n1,NA\n2,NA\n3,4\n", "line 2: y is 'NA'");
  expect_refusal("x,y\n1,2\n3,1e999\n", "line 3: y is '1e999'");
  expect_refusal("x,y\n1,$2\n3,$4\n", "line 2: y is '$2'");
  expect_refusal("x,y\n1,2 cm\n3,4 cm\n", "line 2: y is '2 cm'");
  expect_refusal("x,note\n1,\"a\nb\"\n?,c\n", "line 4: x is '?'");
  expect_refusal("x,y\n1,2\nx,y\n3,4\n", "line 3: x is 'x'");
}

TEST(Csv, NeverTakesABadFirstRowForAHeaderOrATitle) {
  expect_refusal("1o,2\n3,4\n5,6\n", "line 1: column 1 is '1o'");
  expect_refusal("NA,NA,a\n3,4,b\n", "line 1: column 1 is 'NA'");
  expect_refusal(",,a\n3,4,b\n", "line 1: column 1 is empty");
  expect_refusal("x,y\nlost,lost\n3,4\n5,6\n", "line 2: x is 'lost'");
  expect_refusal("x\nabout 2\n3\n4\n", "line 2: x is 'about 2'");
}

TEST(Csv, NamesARowOfTheWrongLength) {
  expect_refusal("x,y\n1,2\n3\n5,6\n", "line 3: expected 2 cells, as in the header, but found 1");
  expect_refusal("1,2\n3,4,5\n6,7\n", "line 2: expected 2 cells, as in the other rows, but found 3");
  expect_refusal("x,y\n1,5,2,5\n3,5,4,5\n", "line 2: expected 2 cells, as in the header, but found 4");
}

TEST(Csv, NamesABadQuote) {
  expect_refusal("x,y\n1,a\n2,\"b\n3,c\n", "line 3: a quote is never closed");
  expect_refusal("x,y\n1,\"a\"b\n", "line 2: text follows a closing quote");
  expect_refusal("x,y\n1,a\n2,\"\n3,\"\n", "line 3: a quote runs on into the next row");
}

TEST(Csv, RefusesToGuess) {
  expect_refusal("x;y\n1.234;5\n", "line 2: in '1.234', the '.' could mark decimals or thousands");
  expect_refusal("x,y\n\"1,234\",5\n", "line 2: in '1,234', the ',' could mark decimals or thousands");
  expect_refusal("x;y\n1,5;2\n3.5;4\n", "line 3: x is '3.5', but the decimal mark elsewhere is ','");
  expect_refusal("x\n1,5\n2,5\n", "line 2: this could be two columns, or one with decimal commas");
  expect_refusal("town,2023,2024\na,5,7\n", "line 1: this could be a header or data");
  expect_refusal("0,1,2\n0.5,7,3\n", "line 1: this could be a header or data");
  expect_refusal("town,x\na,1\nb,2\nTotal,3\n", "line 4: 'Total' marks a summary");
}

TEST(Csv, NamesAFileWithNoTable) {
  expect_refusal("\n,,\n", "the file is empty");
  expect_refusal("x,y\n", "line 1: the file ends with no row of plain numbers");
  expect_refusal(std::string_view("PK\3\4\0\0", 6), "it holds NUL bytes");
}

TEST(Csv, NamesAFileThatCannotBeRead) {
  EXPECT_THAT([] { csv::read("absent.csv"); },
              ThrowsMessage<csv::Error>(HasSubstr("absent.csv: cannot be read")));
  EXPECT_THAT([] { csv::read(std::filesystem::current_path()); },
              ThrowsMessage<csv::Error>(HasSubstr("cannot be read")));
}

}  // namespace

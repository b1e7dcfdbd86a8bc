#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "trainer/data/csv_cell.hpp"
#include "trainer/data/csv_table.hpp"
#include "xrun/error.hpp"

namespace xrun::trainer {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string csv_error(const std::string& text, const CsvFormat& format = {}) {
  try {
    const CsvTable table(text, "t.csv", format);
    for (const auto& column : table.names()) table.numbers(column, "fix it");
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

std::string as_utf16(std::string_view latin1) {
  std::string bytes = "\xff\xfe";
  for (const char letter : latin1) bytes += {letter, '\0'};
  return bytes;
}

TEST(CsvTable, ReadsOneTableHoweverItWasSaved) {
  for (const auto& text : std::vector<std::string>{
           "a,b,kind\n1.5,-2,café\n1234.25,3,tea\n",
           "\ufeffa,b,kind\r\n1.5,-2,café\r\n1234.25,3,tea",
           "a,b,kind\r1.5,-2,café\r1234.25,3,tea\r",
           as_utf16("a\tb\tkind\r\n1.5\t-2\tcaf\xe9\r\n1234.25\t3\ttea\r\n"),
           "a;b;kind\n1,5;-2;café\n1.234,25;3;tea\n",
           "sep=|\na|b|kind\n1.5|(2)|café\n$1,234.25|+3|tea\n",
           "\"a\",\"b\",\"kind\"\n\"1,5\",\"−2\",\"café\"\n\"1 234,25\",\"3\",\"tea\"\n",
           "Sales, by kind\nPrinted:,Monday,\n,,\n\na,b,kind\n1.5,-2,café\n,,\n1234.25,3,tea\n\n",
           "Sales;;;;\n;a;b;;kind;\n;1,5;-2;;café;\n;1234,25;3;;tea;\n",
           "# A comment, with a comma\n a , b , kind \n 150% , -2e0 , café \n1234.25, 3, \"tea\"\n",
           ",a,b,kind\n0,1.5,-2,café\n1,1234.25,3,tea\n",
           "a,b,kind\n1.5,-2,café\na,b,kind\n1234.25,3,tea\n",
       }) {
    SCOPED_TRACE(text);
    const CsvTable table(text, "t.csv", {});
    ASSERT_THAT(table.names(), ElementsAre("a", "b", "kind"));
    EXPECT_THAT(table.numbers("a", ""), ElementsAre(1.5, 1234.25));
    EXPECT_THAT(table.numbers("b", ""), ElementsAre(-2, 3));
    EXPECT_THAT(table.labels("kind"), ElementsAre("café", "tea"));
  }
}

TEST(CsvTable, ReadsTheEncodingThatIsNamed) {
  const auto label = [](const std::string& bytes, const std::string& encoding) {
    return CsvTable(bytes, "t.csv", {.encoding = encoding}).labels("b").at(0);
  };
  EXPECT_EQ(label("a,b\n1,caf\xe9\x80\n", "windows-1252"), "café€");
  EXPECT_EQ(label("a,b\n1,\x92\x83\n", "shift_jis"), "茶");
  EXPECT_EQ(label("a,b\n1,\xe0\xe1", "windows-1255"), "\u05d0\u05d1");
  EXPECT_EQ(label(as_utf16("a,b\n1,caf\xe9\n").substr(2), "UTF-16LE"), "café");
}

TEST(CsvTable, LetsAByteOrderMarkOverrideTheEncoding) {
  const std::string utf16 = as_utf16("a,b\n1,caf\xe9\n");
  std::string utf32;
  for (std::size_t at = 0; at < utf16.size(); at += 2) utf32 += utf16.substr(at, 2) + '\0' + '\0';
  for (const auto& bytes : {std::string("\ufeffa,b\n1,café\n"), utf16, utf32}) {
    const CsvTable table(bytes, "t.csv", {.encoding = "windows-1252"});
    EXPECT_THAT(table.names(), ElementsAre("a", "b"));
    EXPECT_THAT(table.labels("b"), ElementsAre("café"));
  }
}

TEST(CsvTable, NamesTheLineAndKeyForBytesThatDoNotFit) {
  const auto names = [](const char* place) {
    return testing::AllOf(HasSubstr(place), HasSubstr("data.encoding"));
  };
  for (const char* text : {"a,b\n1,café\n2,caf\xe9\n", "a,b\r\n1,é\r\n2,\xc3", "a,b\r1,é\r2,\xe9\r",
                           "\ufeffa,b\n1,é\n2,\xe9\n"}) {
    EXPECT_THAT(csv_error(text), names("t.csv:3: this line is not UTF-8"));
  }
  EXPECT_THAT(csv_error(as_utf16("a,b\n1,2") + "3"), names("t.csv:2: this line is not UTF-16LE"));
  EXPECT_THAT(csv_error(as_utf16("a,b\n1,2").substr(2)), names("line 1 has a zero byte"));
  EXPECT_THAT(csv_error("a,b\n1,2\n", {.encoding = "runes"}),
              names("an encoding that iconv knows"));
}

TEST(CsvTable, TellsAHeaderFromData) {
  EXPECT_EQ(CsvTable("5.1,3,rose\n4.9,2,iris\n", "", {}).size(), 2);
  EXPECT_EQ(CsvTable("5,1;3,5\n4,9;2,5\n", "", {}).numbers("2", "").at(0), 3.5);
  EXPECT_THAT(CsvTable("0,1,2,kind\n4,9,2,iris\n", "", {}).names(),
              ElementsAre("0", "1", "2", "kind"));
  EXPECT_THAT(CsvTable("2023,2024\n4,9\n", "", {.has_header = true}).names(),
              ElementsAre("2023", "2024"));
}

TEST(CsvTable, AsksWhetherNumbersBesideALoneLabelAreAHeader) {
  const std::string rows = "1,2,oak\n3,4,ash\n5,6,oak\n7,8,ash\n";
  const std::string text = "400,410,class\n" + rows;
  EXPECT_THAT(
      csv_error(text),
      HasSubstr("t.csv:1: this row has numbers, as data does, but no other row has 'class'"));
  EXPECT_EQ(CsvTable(text, "", {.has_header = true}).size(), 4);
  EXPECT_EQ(CsvTable(text, "", {.has_header = false}).size(), 5);
  EXPECT_EQ(CsvTable("400,410,ash\n" + rows, "", {}).size(), 5);
}

TEST(CsvTable, KeepsARowThatEqualsAHeaderOfNumbers) {
  EXPECT_THAT(CsvTable("0,1,2\n5,6,7\n0,1,2\n", "", {}).numbers("1", ""), ElementsAre(6, 1));
}

TEST(CsvTable, SaysWhenACommentMayBeARow) {
  const auto notice = [](const std::string& line) {
    testing::internal::CaptureStderr();
    EXPECT_EQ(CsvTable("a,b\n1,2\n" + line + "\n3,4\n", "t.csv", {}).size(), 2);
    return testing::internal::GetCapturedStderr();
  };
  EXPECT_THAT(notice("#####,2"), HasSubstr("t.csv:3: leaving out 1 line(s) as comments"));
  EXPECT_EQ(notice("# Measured again"), "");
}

TEST(CsvTable, FindsAColumnAsPeopleTypeIt) {
  const CsvTable table("Sepal Width,Kind\n1,2\n", "t.csv", {});
  EXPECT_EQ(table.find("sepal_width", "data.target"), "Sepal Width");
  EXPECT_THAT([&] { table.find("class", "data.target"); },
              testing::ThrowsMessage<UsageError>(
                  HasSubstr("data.target: t.csv has no column 'class'; it has Sepal Width, Kind")));
}

TEST(CsvTable, WarnsOfTwoSpellingsOfOneLabel) {
  const auto warning = [](const std::string& other) {
    testing::internal::CaptureStderr();
    CsvTable("x,kind\n1,café\n2," + other + "\n3,café\n", "t.csv", {}).labels("kind");
    return testing::internal::GetCapturedStderr();
  };
  for (const auto* other : {"CAFÉ", "café.", "cafe\u0301", "ｃａｆé"}) {
    EXPECT_THAT(warning(other), HasSubstr("t.csv:3: column 'kind' has")) << other;
  }
  EXPECT_EQ(warning("café+"), "");
}

TEST(CsvTable, DoesNotGuessADecimalMark) {
  const std::string text = "a;b\n1,234;1\n5,678;2\n";
  EXPECT_THAT(csv_error(text), HasSubstr("t.csv:2: column 'a' has '1,234', and nothing shows"));
  EXPECT_EQ(CsvTable(text, "", {.decimal_mark = ','}).numbers("a", "").at(0), 1.234);
  EXPECT_EQ(CsvTable(text, "", {.decimal_mark = '.'}).numbers("a", "").at(0), 1234);
  EXPECT_EQ(CsvTable("a;b\n1,234;0,5\n", "", {}).numbers("a", "").at(0), 1.234);
  EXPECT_EQ(CsvTable("a,b\n1.234,1\n", "", {}).numbers("a", "").at(0), 1.234);
}

TEST(CsvTable, NamesTheLineOfAFault) {
  EXPECT_EQ(csv_error("T\n\na,\"b\nb\"\n1,2\n#N/A,3\n"),
            "t.csv:6: column 'a' has '#N/A', which is no number; fix it");
  EXPECT_THAT(csv_error("a,b\n1,2\n3\n4,5\n"), HasSubstr("t.csv:3: column 'b' is empty"));
  EXPECT_THAT(csv_error("a,b\n1,2\n3,4,5\n4,5\n"), HasSubstr("t.csv:3: this row has 3 cells"));
  EXPECT_THAT(csv_error("a,b\n1,2\n3,\"4\n5,6\n"), HasSubstr("t.csv:3: a quote opens here"));
  EXPECT_THAT(csv_error("a;b\n1.5;2\n1,5;3\n"), HasSubstr("t.csv:3: column 'a' has '1,5', but"));
  EXPECT_THAT(csv_error("a,a\n1,2\n"), HasSubstr("t.csv:1: two columns are named 'a'"));
  EXPECT_THAT(csv_error(""), HasSubstr("t.csv holds no table"));
  EXPECT_THAT(csv_error(std::string("PK\3\4\0\0\0", 7)), HasSubstr("t.csv is not a text file"));
}

TEST(CsvNumber, RefusesWhatOnlyResemblesANumber) {
  for (const auto* text : {"", "-", ".", "nan", "inf", "1e999", "0x10", "1,2,3", "12,34", "1.2.3",
                           "01.02.2024", "2024-01-02", "5 kg", "--1", "$5%", "0,123"}) {
    EXPECT_EQ(parse_cell_number(text, '.'), std::nullopt) << text;
  }
}

}  // namespace
}  // namespace xrun::trainer

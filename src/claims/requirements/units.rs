//! Detects a number whose unit differs from another unit of the same attribute. The model has no
//! units, and no value is converted.

use std::sync::LazyLock;

use foldhash::HashMap;

use super::name_matching::{ElementName, ModelElement};
use super::tokenizer::{Lexicon, RequirementWord};
use crate::claims::uml::{AttributeId, Design, UmlType};

/// For each dimension, its units. A unit is its spellings, separated by spaces.
const DIMENSIONS: [&[&str]; 8] = [
    &[
        "kg kilogram kilograms 公斤 千克",
        "g gram grams 克",
        "mg milligram milligrams 毫克",
        "mcg µg μg microgram micrograms 微克",
        "tonne tonnes ton tons 吨",
        "lb lbs pounds 磅",
        "斤",
    ],
    &[
        "km kilometre kilometres kilometer kilometers 公里 千米",
        "m metre metres meter meters 米",
        "cm centimetre centimetres centimeter centimeters 厘米",
        "mm millimetre millimetres millimeter millimeters 毫米",
        "inch inches 英寸",
        "ft feet 英尺",
        "mile miles 英里",
    ],
    &["ml millilitre millilitres milliliter milliliters 毫升", "l litre litres liter liters 升"],
    &["bar 巴", "mbar millibar 毫巴", "pa pascal pascals 帕", "kpa 千帕", "mpa 兆帕", "psi"],
    &["years year 岁 年", "months month 月", "weeks week 周", "days day 天"],
    &[
        "euros euro eur 欧元",
        "dollars dollar usd 美元",
        "yuan cny 元",
        "cents cent 美分",
        "thousands 千元",
        "万元",
    ],
    &["% percent 百分比", "‰ permille"],
    &["degrees degree 度", "radians rad 弧度", "kelvin", "tenths"],
];
const CLAUSE_SEPARATORS: &[&str] = &["and", "or", "且", "并且", "而且", "或", "或者"];

#[derive(Clone, Copy, PartialEq, Eq)]
struct MeasurementUnit {
    dimension_index: usize,
    spellings: &'static str,
}

fn parse_unit(word: &RequirementWord) -> Option<MeasurementUnit> {
    static UNITS: LazyLock<HashMap<&str, MeasurementUnit>> = LazyLock::new(|| {
        let mut units = HashMap::default();
        for (dimension_index, dimension) in DIMENSIONS.iter().enumerate() {
            for &spellings in *dimension {
                for spelling in spellings.split(' ') {
                    units.entry(spelling).or_insert(MeasurementUnit { dimension_index, spellings });
                }
            }
        }
        units
    });
    UNITS.get(word.key.as_str()).copied()
}

/// The units that occur with each integer attribute, each with its spelling.
pub struct AttributeUnits(HashMap<AttributeId, Vec<(MeasurementUnit, String)>>);

impl AttributeUnits {
    /// Collects the unit that ends the name of each attribute, or else the units in the clauses of
    /// `texts` that name the attribute.
    pub fn new<'a>(
        texts: impl Iterator<Item = &'a str>,
        design: &Design,
        names: &[(ModelElement, ElementName)],
        lexicon: &Lexicon,
    ) -> AttributeUnits {
        let parse_entry = |word: &RequirementWord| Some((parse_unit(word)?, word.key.clone()));
        let mut units: HashMap<AttributeId, Vec<_>> = HashMap::default();
        for words in texts.map(|text| lexicon.segment_words(text)) {
            for clause in words.split(|word| word.is_in(CLAUSE_SEPARATORS)) {
                let entries: Vec<_> = clause.iter().filter_map(parse_entry).collect();
                for (element, name) in names.iter().filter(|_| !entries.is_empty()) {
                    if let ModelElement::Attribute(id) = *element
                        && name.find_match(clause).is_some_and(|found| found.is_complete())
                    {
                        units.entry(id).or_default().extend_from_slice(&entries);
                    }
                }
            }
        }
        for id in design.iter_attribute_ids().filter(|&id| design[id].kind == UmlType::Integer) {
            if let Some(entry) =
                lexicon.segment_words(&design[id].name).last().and_then(parse_entry)
            {
                units.insert(id, vec![entry]);
            }
        }
        AttributeUnits(units)
    }

    /// Returns a unit of the attribute `id` that has the dimension of `word`, and differs from it.
    pub fn find_conflict(&self, id: AttributeId, word: &RequirementWord) -> Option<&str> {
        let unit = parse_unit(word)?;
        let mut entries = self.0.get(&id)?.iter();
        entries
            .find(|(other, _)| other.dimension_index == unit.dimension_index && *other != unit)
            .map(|(_, spelling)| spelling.as_str())
    }
}

use neo_sdk::{Error, Result, Value, http, json};
use serde::Deserialize;

const SEARCH: &str = "https://geocoding-api.open-meteo.com/v1/search";
const FORECAST: &str = "https://api.open-meteo.com/v1/forecast";

#[derive(Deserialize)]
struct Input {
    place: String,
    country: Option<String>,
    unit: String,
}

#[derive(Deserialize)]
struct Place {
    name: String,
    admin1: Option<String>,
    country: Option<String>,
    latitude: f64,
    longitude: f64,
}

fn get(url: &str) -> Result<Value> {
    let response = http::get(url)?;
    if response.status != 200 {
        let (status, body) = (response.status, response.text());
        return Err(Error::failed(format!(
            "Open-Meteo answered {status}: {body:.200}"
        )));
    }
    response.json()
}

fn locate(input: &Input) -> Result<Place> {
    let query = form_urlencoded::Serializer::new(String::new())
        .append_pair("name", input.place.trim())
        .extend_pairs(input.country.iter().map(|code| ("countryCode", code)))
        .finish();
    match &get(&format!("{SEARCH}?{query}&count=1"))?["results"][0] {
        Value::Null => Err(Error::invalid_input(format!(
            "found no `{}`; try a town's name alone",
            input.place
        ))),
        place => Ok(Place::deserialize(place)?),
    }
}

fn describe(wmo_code: Option<u64>) -> &'static str {
    match wmo_code {
        Some(0 | 1) => "clear",
        Some(2) => "partly cloudy",
        Some(3) => "overcast",
        Some(45 | 48) => "fog",
        Some(51..=55) => "drizzle",
        Some(56 | 57 | 66 | 67) => "freezing rain",
        Some(61..=65 | 80..=82) => "rain",
        Some(71..=77 | 85 | 86) => "snow",
        Some(95..=99) => "thunderstorms",
        _ => "unknown conditions",
    }
}

fn run(input: Input) -> Result<Value> {
    let Place {
        name,
        admin1,
        country,
        latitude,
        longitude,
    } = locate(&input)?;
    let mut names: Vec<_> = [Some(name), admin1, country]
        .into_iter()
        .flatten()
        .collect();
    names.dedup();
    let place = names.join(", ");

    // With `timezone=auto`, today is the place's day and not UTC's.
    let forecast = get(&format!(
        "{FORECAST}?latitude={latitude}&longitude={longitude}&timezone=auto&forecast_days=1\
         &temperature_unit={}\
         &daily=weather_code,temperature_2m_min,temperature_2m_max,precipitation_probability_max",
        input.unit
    ))?;
    let today = |field: &str| &forecast["daily"][field][0];
    let (low, high) = Option::zip(
        today("temperature_2m_min").as_f64(),
        today("temperature_2m_max").as_f64(),
    )
    .ok_or_else(|| Error::failed(format!("Open-Meteo has no forecast for {place}")))?;
    let chance = today("precipitation_probability_max").as_f64();

    let sky = describe(today("weather_code").as_u64());
    let unit = if input.unit == "fahrenheit" {
        "°F"
    } else {
        "°C"
    };
    let wet = chance
        .map(|percent| format!(", {percent}% chance of precipitation"))
        .unwrap_or_default();
    let reply =
        format!("Today in {place}: {sky}, {low} to {high} {unit}{wet}. Data from Open-Meteo.com.");
    Ok(
        json!({ "place": place, "low": low, "high": high, "precipitation_chance": chance, "reply": reply }),
    )
}

neo_sdk::neuro!(run);

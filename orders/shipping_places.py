"""Places that shops ship to, and codes that they use, which ISO 3166 lacks."""

COUNTRIES = {
    "AC": "Ascension Island",
    "AN": "Netherlands Antilles",
    "EA": "Ceuta and Melilla",
    "IC": "Canary Islands",
    "TA": "Tristan da Cunha",
    "XK": "Kosovo",
}

REGIONS = {
    "HK": {"HK": "Hong Kong Island", "KL": "Kowloon", "NT": "New Territories"},
    "US": {
        "AA": "Armed Forces Americas",
        "AE": "Armed Forces Europe",
        "AP": "Armed Forces Pacific",
        "FM": "Micronesia",
        "MH": "Marshall Islands",
        "PW": "Palau",
    },
}

# Postal abbreviations and former codes, each with today's, so that one rate covers both.
REGION_ALIASES = {
    "MX": {
        "AGS": "AGU",
        "BC": "BCN",
        "CAMP": "CAM",
        "CHIH": "CHH",
        "CHIS": "CHP",
        "COAH": "COA",
        "CDMX": "CMX",
        "DF": "CMX",
        "DIF": "CMX",
        "DGO": "DUR",
        "GTO": "GUA",
        "HGO": "HID",
        "MICH": "MIC",
        "NL": "NLE",
        "Q ROO": "ROO",
        "QRO": "QUE",
        "TAMPS": "TAM",
        "TLAX": "TLA",
    },
    "ZA": {"GT": "GP", "NL": "KZN"},
}

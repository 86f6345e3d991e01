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
    "EG": {"HU": "Helwan", "SU": "6th of October"},
    "GB": {"BFP": "British Forces"},
    "HK": {"HK": "Hong Kong Island", "KL": "Kowloon", "NT": "New Territories"},
    "IT": {
        "AO": "Aosta",
        "CI": "Carbonia-Iglesias",
        "OG": "Ogliastra",
        "OT": "Olbia-Tempio",
        "VS": "Medio Campidano",
    },
    "PH": {"MAG": "Maguindanao"},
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
    "CN": "YZ=XZ",
    "GT": "GUA=01,EPR=02,SAC=03,CMT=04,ESC=05,SRO=06,SOL=07,TOT=08,QUE=09,SUC=10,RET=11,"
    "SMA=12,HUE=13,QUI=14,BVE=15,AVE=16,PET=17,IZA=18,ZAC=19,CQM=20,JAL=21,JUT=22",
    "IN": "CT=CG,DD=DH,DN=DH,OR=OD,TG=TS,UT=UK",
    "MX": "AGS=AGU,BC=BCN,CAMP=CAM,CDMX=CMX,CHIH=CHH,CHIS=CHP,COAH=COA,DF=CMX,DGO=DUR,DIF=CMX,"
    "GTO=GUA,HGO=HID,MICH=MIC,NL=NLE,Q ROO=ROO,QRO=QUE,TAMPS=TAM,TLAX=TLA",
    "MY": "JHR=01,KDH=02,KTN=03,MLK=04,NSN=05,PHG=06,PNG=07,PRK=08,PLS=09,SGR=10,TRG=11,SBH=12,"
    "SWK=13,KUL=14,LBN=15,PJY=16",
    "ZA": "GT=GP,NL=KZN",
}


def region_aliases(country: str) -> dict[str, str]:
    return dict(pair.split("=") for pair in REGION_ALIASES.get(country, "").split(",") if pair)

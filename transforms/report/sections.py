"""The sections of a report, in order. Each appears if the run has the tables for it."""

from liftmark.transforms.report.about import about_section
from liftmark.transforms.report.call_list import call_list_section
from liftmark.transforms.report.campaign import campaign_section
from liftmark.transforms.report.content import Section
from liftmark.transforms.report.drivers import drivers_sections
from liftmark.transforms.report.periods import periods_section
from liftmark.transforms.report.recommenders import recommender_sections
from liftmark.transforms.report.review_details import evidence_section, review_sections
from liftmark.transforms.report.similar import similar_section
from liftmark.transforms.report.snapshots import snapshots_sections
from liftmark.transforms.report.tables import History, RunTables
from liftmark.transforms.report.trend import trend_section


def sections(tables: RunTables, history: History | None = None) -> list[Section]:
    every = [
        *snapshots_sections(tables),
        campaign_section(tables),
        periods_section(tables),
        *review_sections(tables),
        call_list_section(tables),
        *drivers_sections(tables),
        evidence_section(tables),
        *recommender_sections(tables),
        similar_section(tables),
        *([trend_section(tables, history)] if history else []),
        about_section(tables),
    ]
    return [section for section in every if section.panels]
